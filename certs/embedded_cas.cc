#include "certs/embedded_cas.h"

#include <fmt/core.h>

#include <map>

#include "files/error.h"
#include "files/yaml_file.h"
#include "tls/base64.h"

namespace kubefront::certs {
namespace {

// A null node if there is none.
YAML::Node member_of(const YAML::Node& map, const char* key) {
  return map.IsMap() && map[key] ? map[key] : YAML::Node();
}

std::string decoded(const YAML::Node& base64) {
  return tls::from_base64(base64.Scalar()).value_or("");
}

CaFiles embedded_pair(const std::string& origin, const YAML::Node& map,
                      const std::string& prefix = "") {
  const auto part = [&](const std::string& key) {
    return PemSource{fmt::format("{}.{})", origin, key), decoded(member_of(map, key.c_str()))};
  };
  return {part(prefix + "crt"), part(prefix + "key")};
}

std::optional<CaSource> read_talos(const YAML::Node& root, const std::string& file) {
  for (const auto& [section, cluster, aggregator] :
       {std::array{"certs", "k8s", "k8saggregator"}, std::array{"cluster", "ca", "aggregatorCA"}}) {
    const YAML::Node cas = member_of(root, section);
    if (!member_of(cas, cluster).IsMap()) continue;
    const auto pair = [&, start = fmt::format("{} ({}.", file, section)](const char* name) {
      return embedded_pair(start + name, member_of(cas, name));
    };
    CaSource source{pair(cluster), pair(aggregator)};
    // During a rotation the apiservers trust these too.
    std::string bundle = source.cluster.certificate.read();
    if (const YAML::Node accepted = member_of(cas, "acceptedCAs"); accepted.IsSequence()) {
      for (const YAML::Node& ca : accepted) bundle += '\n' + decoded(member_of(ca, "crt"));
    }
    source.cluster.certificate.embedded = bundle;
    return source;
  }
  return std::nullopt;
}

// They are named CLUSTER-ca, CLUSTER-proxy and CLUSTER-cca.
std::optional<CaSource> read_cluster_api(const std::vector<YAML::Node>& objects,
                                         const std::string& file) {
  std::map<std::string, YAML::Node> secrets;
  std::string cluster;
  for (const YAML::Node& object : objects) {
    if (member_of(object, "kind").Scalar() != "Secret") continue;
    const std::string name = member_of(member_of(object, "metadata"), "name").Scalar();
    secrets.emplace(name, member_of(object, "data"));
    if (!name.ends_with("-ca")) continue;
    if (!cluster.empty()) {
      throw Error(fmt::format("{} has the Secrets {}-ca and {}; save only one cluster's", file,
                              cluster, name));
    }
    cluster = name.substr(0, name.rfind('-'));
  }
  if (cluster.empty()) return std::nullopt;
  const auto pair = [&](const char* suffix) {
    return embedded_pair(fmt::format("{} (the Secret {}{}, data", file, cluster, suffix),
                         secrets[cluster + suffix], "tls.");
  };
  CaSource source{pair("-ca"), pair("-proxy")};
  if (secrets.contains(cluster + "-cca")) source.client = pair("-cca");
  return source;
}

}  // namespace

CaSource read_embedded_cas(const std::filesystem::path& file) {
  std::vector<YAML::Node> objects;
  for (const YAML::Node& root : files::load_yaml(file)) {
    if (const std::optional<CaSource> source = read_talos(root, file)) return *source;
    objects.push_back(root);
    if (const YAML::Node items = member_of(root, "items"); items.IsSequence()) {
      for (const YAML::Node& item : items) objects.push_back(item);
    }
  }
  if (const std::optional<CaSource> source = read_cluster_api(objects, file)) return *source;
  throw Error(fmt::format(
      "{} is not a folder, Talos's secrets.yaml or controlplane.yaml, or Cluster API's Secrets; if "
      "it is a CA's certificate, name it with --ca",
      file.string()));
}

}  // namespace kubefront::certs
