#include "commands/setup/join_file.h"

#include <fmt/core.h>

#include "certs/sans.h"
#include "files/error.h"
#include "files/strings.h"
#include "files/text_file.h"
#include "files/values.h"
#include "files/yaml_file.h"
#include "tls/pem.h"

namespace kubefront::setup {
namespace {

constexpr const char* kVersionKey = "kubefront_join";

// The values go into other files, so each is read as what it should be.
std::vector<std::string> addresses_in(const YAML::Node& list) {
  std::vector<std::string> addresses;
  for (const YAML::Node& each : list)
    addresses.push_back(certs::parse_endpoint(each.as<std::string>()));
  return addresses;
}

JoinFile read(const YAML::Node& node, const std::string& origin) {
  const auto text = [&](const char* key, bool is_needed = true) {
    std::string value = node[key] && node[key].IsScalar() ? node[key].Scalar() : "";
    if (value.empty() && is_needed)
      throw Error(fmt::format("{} lacks `{}`; copy the whole file again", origin, key));
    return value;
  };
  const auto certificates = [&](const char* key) {
    return tls::parse_certificates(text(key), origin + ": " + key);
  };
  const auto pair = [&](const char* key) {
    return tls::parse_key_pair(text(key), origin + ": " + key, text(key), origin + ": " + key);
  };
  if (text(kVersionKey) != "1")
    throw Error(origin + " is of a later release; upgrade kubefront here");
  JoinFile file{{certs::parse_endpoint(text("endpoint")), addresses_in(node["peers"])},
                addresses_in(node["backends"])};
  if (const std::string ip = text("virtual_ip", false); !ip.empty())
    file.site.virtual_ip = certs::parse_address(ip);
  if (const std::string metrics = text("metrics", false); !metrics.empty())
    file.site.metrics = certs::parse_endpoint(metrics);
  if (file.backends.empty())
    throw Error(origin + " lists no `backends`; copy the whole file again");
  file.set.cluster_cas = certificates("ca");
  if (node["client_ca"]) file.set.client_cas = certificates("client_ca");
  file.set.front_proxy_cas = certificates("front_proxy_ca");
  file.set.serving = pair("server");
  file.set.front_proxy = pair("front_proxy_client");
  return file;
}

}  // namespace

std::string JoinFile::to_text() const {
  YAML::Emitter out;
  const auto add = [&out](const char* key, const auto& value, YAML::EMITTER_MANIP style) {
    if (!value.empty()) out << YAML::Key << key << YAML::Value << style << value;
  };
  const auto pem_of = [](const tls::KeyPair& pair) {
    return tls::to_pem(pair.chain) + tls::to_pem(pair.key.get());
  };
  out << YAML::BeginMap << YAML::Key << kVersionKey << YAML::Value << 1;
  add("endpoint", site.endpoint, YAML::DoubleQuoted);
  add("backends", backends, YAML::Flow);
  add("peers", site.peers, YAML::Flow);
  add("virtual_ip", site.virtual_ip, YAML::DoubleQuoted);
  add("metrics", site.metrics, YAML::DoubleQuoted);
  add("ca", tls::to_pem(set.cluster_cas), YAML::Literal);
  add("client_ca", tls::to_pem(set.client_cas), YAML::Literal);
  add("front_proxy_ca", tls::to_pem(set.front_proxy_cas), YAML::Literal);
  add("server", pem_of(set.serving), YAML::Literal);
  add("front_proxy_client", pem_of(set.front_proxy), YAML::Literal);
  out << YAML::EndMap;
  return fmt::format(
      "# For `kubefront join`. Whoever has this file before {} can act as any user of\n"
      "# the cluster. After that it is worthless.\n{}\n",
      tls::format_time(not_after()), out.c_str());
}

JoinFile JoinFile::parse(std::string_view bytes, const std::string& origin) {
  const std::vector<YAML::Node> documents = files::parse_yaml(bytes, origin);
  if (documents.size() != 1 || !documents[0].IsMap() || !documents[0][kVersionKey])
    throw Error(origin + " is not a file that `kubefront init --out` has written");
  try {
    return read(documents[0], origin);
  } catch (const YAML::Exception& error) {
    throw Error(fmt::format("{}:{}: a value has the wrong form; copy the file again", origin,
                            error.mark.line + 1));
  }
}

bool JoinFile::is_one(const std::filesystem::path& path) {
  return files::read_text(path).find(kVersionKey) != std::string::npos;
}

}  // namespace kubefront::setup
