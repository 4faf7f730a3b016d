#include "certs/kubeadm_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "files/error.h"
#include "files/strings.h"
#include "files/yaml_file.h"

namespace kubefront::certs {
namespace {

constexpr std::string_view kGroup = "kubeadm.k8s.io/";

// Where one version keeps the settings that have moved over time.
struct Layout {
  std::string_view version;
  std::string_view endpoint = "controlPlaneEndpoint";
  std::string_view sans = "apiServer.certSANs";
  std::string_view address = "localAPIEndpoint.advertiseAddress";
  std::string_view join_address = "controlPlane.localAPIEndpoint.advertiseAddress";
};

constexpr std::array kLayouts = {
    Layout{"v1alpha2", "api.controlPlaneEndpoint", "apiServerCertSANs", "api.advertiseAddress",
           "advertiseAddress"},
    Layout{"v1alpha3", "controlPlaneEndpoint", "apiServerCertSANs", "apiEndpoint.advertiseAddress",
           "apiEndpoint.advertiseAddress"},
    Layout{"v1beta1"},
    Layout{"v1beta2"},
    Layout{"v1beta3"},
    Layout{"v1beta4"},
};

using Parser = std::string (*)(std::string_view);

// One YAML document, read by dotted paths.
class Document {
 public:
  Document(const YAML::Node& root, std::string origin, std::vector<std::string>& warnings)
      : root_(root), origin_(std::move(origin)), warnings_(warnings) {}

  std::optional<YAML::Node> find(std::string_view path, bool strict = true) const {
    YAML::Node node = root_;
    for (size_t start = 0; start <= path.size();) {
      const size_t end = std::min(path.find('.', start), path.size());
      if (!node.IsMap()) {
        if (!strict || start == 0) return std::nullopt;
        fail(node,
             fmt::format("{} must hold keys; check the indentation", path.substr(0, start - 1)));
      }
      const auto child = find_key(node, path.substr(start, end - start));
      if (!child || child->IsNull()) return std::nullopt;
      node.reset(*child);
      start = end + 1;
    }
    return node;
  }

  std::string text(std::string_view path) const {
    const auto node = find(path);
    return node ? scalar(*node, path) : "";
  }

  // Appends the value at `path`, or each one if it is a list. An empty value is an absent one.
  void collect(std::string_view path, Parser parser, std::vector<std::string>& into,
               bool is_list = false) const {
    const auto node = find(path);
    if (!node) return;
    const auto add = [&](const YAML::Node& item) {
      const std::string value = scalar(item, path);
      if (value.empty()) return;
      try {
        into.push_back(parser(value));
      } catch (const Error& error) {
        fail(item, fmt::format("{}: {}", path, error.what()));
      }
    };
    if (!is_list || !node->IsSequence()) return add(*node);
    for (const YAML::Node& item : *node) add(item);
  }

  // For a key that belongs to another version or kind.
  void warn_if_set(std::string_view path, const std::string& advice) const {
    if (const auto node = find(path, false)) {
      warnings_.push_back(fmt::format("{}: {} is ignored here; {}", place(*node), path, advice));
    }
  }

  [[noreturn]] void fail(const YAML::Node& node, const std::string& cause) const {
    throw Error(fmt::format("{}: {}", place(node), cause));
  }

  const YAML::Node& root() const { return root_; }
  const std::string& origin() const { return origin_; }

 private:
  std::optional<YAML::Node> find_key(const YAML::Node& map, std::string_view key) const {
    for (const auto& entry : map) {
      const std::string& name = entry.first.Scalar();
      if (name == key) return entry.second;
      if (files::lower_case(name) != files::lower_case(key)) continue;
      add_unique(warnings_, {fmt::format("{}: {} is ignored; it must be spelled {}",
                                         place(entry.first), name, key)});
    }
    return std::nullopt;
  }

  std::string scalar(const YAML::Node& node, std::string_view path) const {
    if (node.IsNull()) return "";
    if (!node.IsScalar()) fail(node, fmt::format("{} must be plain text; put it in quotes", path));
    return std::string(files::trim(node.Scalar()));
  }

  std::string place(const YAML::Node& node) const {
    return node.Mark().is_null() ? origin_ : fmt::format("{}:{}", origin_, node.Mark().line + 1);
  }

  YAML::Node root_;
  std::string origin_;
  std::vector<std::string>& warnings_;
};

class Reader {
 public:
  KubeadmConfig read(std::string_view text, const std::string& origin) {
    for (const YAML::Node& root : files::parse_yaml(text, origin)) {
      const Document document = open(root, origin);
      const auto items = document.find("items");
      if (!items || !items->IsSequence()) {
        read_object(document);
        continue;
      }
      for (const YAML::Node& item : *items) read_object(open(item, origin));
    }
    if (kinds_.empty()) {
      throw Error(fmt::format(
          "{} holds no kubeadm configuration: expected `apiVersion: kubeadm.k8s.io/...` with "
          "`kind: ClusterConfiguration`, or the output of "
          "`kubectl -n kube-system get cm kubeadm-config -o yaml`",
          origin));
    }
    // These ask kubeadm to pick an address.
    std::erase(config_.names.advertise_addresses, "0.0.0.0");
    std::erase(config_.names.advertise_addresses, "::");
    return std::move(config_);
  }

 private:
  Document open(const YAML::Node& root, const std::string& origin) {
    return {root, origin, config_.warnings};
  }

  void read_object(const Document& document) {
    if (document.text("kind") != "ConfigMap") return read_configuration(document);
    for (const char* key : {"MasterConfiguration", "InitConfiguration", "ClusterConfiguration"}) {
      const std::string path = fmt::format("data.{}", key);
      const auto node = document.find(path);
      if (!node) continue;
      const std::string origin = fmt::format("{} ({})", document.origin(), path);
      for (const YAML::Node& root : files::parse_yaml(node->Scalar(), origin)) {
        read_configuration(open(root, origin));
      }
    }
  }

  void read_configuration(const Document& document) {
    const std::string kind = document.text("kind");
    const bool is_master = kind == "MasterConfiguration";
    const bool is_cluster = is_master || kind == "ClusterConfiguration";
    const bool is_init = is_master || kind == "InitConfiguration";
    if (!is_cluster && !is_init && kind != "JoinConfiguration") return skip(document, kind);
    const Layout& layout = layout_of(document);
    if (is_master != (layout.version == "v1alpha2")) {
      document.fail(document.root(), fmt::format("{} has no kind {}", layout.version, kind));
    }
    if (!kinds_.insert(kind).second) {
      document.fail(document.root(), fmt::format("a second {}; keep only one", kind));
    }
    if (is_cluster || kinds_.size() == 1) config_.version = layout.version;
    if (is_cluster) read_cluster(document, layout);
    if (is_init || !is_cluster) read_node(document, is_init ? layout.address : layout.join_address);
    warn_of_misplaced_keys(document, layout, is_cluster, is_init);
  }

  // Kubelet and kube-proxy documents are normal; a mistyped kind would lose names unnoticed.
  void skip(const Document& document, const std::string& kind) const {
    const bool is_kubeadm = document.text("apiVersion").starts_with(kGroup);
    const bool is_known = kind == "ResetConfiguration" || kind == "UpgradeConfiguration" ||
                          kind == "ClusterStatus" || kind == "NodeConfiguration";
    if (is_kubeadm && !is_known) {
      document.fail(document.root(),
                    fmt::format("unknown kind {}; expected ClusterConfiguration or "
                                "InitConfiguration",
                                files::quote(kind)));
    }
  }

  static const Layout& layout_of(const Document& document) {
    const std::string api_version = document.text("apiVersion");
    for (const Layout& layout : kLayouts) {
      if (api_version == fmt::format("{}{}", kGroup, layout.version)) return layout;
    }
    document.fail(document.root(), fmt::format("apiVersion {} is unknown; expected {}{} to {}",
                                               files::quote(api_version), kGroup,
                                               kLayouts.front().version, kLayouts.back().version));
  }

  void read_cluster(const Document& document, const Layout& layout) {
    ClusterNames& names = config_.names;
    document.collect(layout.endpoint, parse_endpoint, names.endpoints);
    document.collect(layout.sans, parse_san, names.extra, true);
    document.collect("networking.serviceSubnet", first_service_address, names.service_addresses);
    document.collect("networking.dnsDomain", parse_name, names.dns_domains);
    const std::string folder = document.text("certificatesDir");
    if (!folder.empty()) config_.certificates_dir = folder;
  }

  void read_node(const Document& document, std::string_view address_path) {
    document.collect("nodeRegistration.name", parse_name, config_.names.node_names);
    document.collect(address_path, parse_address, config_.names.advertise_addresses);
  }

  static void warn_of_misplaced_keys(const Document& document, const Layout& layout,
                                     bool is_cluster, bool is_init) {
    const auto check = [&](std::string_view Layout::*setting, bool belongs, const char* kind) {
      std::set<std::string_view> paths;
      for (const Layout& any : kLayouts) paths.insert(any.*setting);
      if (belongs) paths.erase(layout.*setting);
      for (const std::string_view path : paths) {
        document.warn_if_set(path, fmt::format("{} reads {}{}", layout.version, layout.*setting,
                                               belongs ? "" : fmt::format(" in {}", kind)));
      }
    };
    check(&Layout::endpoint, is_cluster, "ClusterConfiguration");
    check(&Layout::sans, is_cluster, "ClusterConfiguration");
    if (is_cluster || is_init) check(&Layout::address, is_init, "InitConfiguration");
    document.warn_if_set("certSANs", fmt::format("{} reads {}", layout.version, layout.sans));
  }

  KubeadmConfig config_;
  std::set<std::string> kinds_;
};

}  // namespace

KubeadmConfig parse_kubeadm_config(std::string_view text, const std::string& origin) {
  return Reader().read(text, origin);
}

std::string kubeadm_fragment(const KubeadmConfig& config) {
  const bool is_master = config.version == "v1alpha2";
  const bool is_flat = is_master || config.version == "v1alpha3";
  std::string yaml = fmt::format("apiVersion: {}{}\nkind: {}\n", kGroup, config.version,
                                 is_master ? "MasterConfiguration" : "ClusterConfiguration");
  // Parsed names hold nothing that needs escaping between quotes.
  if (!config.names.endpoints.empty()) {
    yaml += fmt::format("{}controlPlaneEndpoint: \"{}\"\n", is_master ? "api:\n  " : "",
                        config.names.endpoints.back());
  }
  yaml += is_flat ? "apiServerCertSANs:\n" : "apiServer:\n  certSANs:\n";
  for (const std::string& san : apiserver_sans(config.names)) {
    yaml += fmt::format("{}- \"{}\"\n", is_flat ? "" : "  ", san);
  }
  return yaml;
}

}  // namespace kubefront::certs
