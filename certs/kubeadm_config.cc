#include "certs/kubeadm_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "certs/yaml_document.h"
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
    Layout{"v1"},
};

class Reader {
 public:
  KubeadmConfig read(std::string_view text, const std::string& origin) {
    for (const YAML::Node& root : files::parse_yaml(text, origin)) {
      const Document document(root, origin, text, config_.warnings);
      const auto items = document.find("items");
      if (!items || !items->IsSequence()) {
        read_object(document);
        continue;
      }
      for (const YAML::Node& item : *items) read_object(document.part(item));
    }
    if (kinds_.empty()) {
      throw Error(fmt::format(
          "{} holds no kubeadm configuration: expected `apiVersion: kubeadm.k8s.io/...` with "
          "`kind: ClusterConfiguration`, Cluster API's KubeadmControlPlane, or the output of "
          "`kubectl -n kube-system get cm kubeadm-config -o yaml`",
          origin));
    }
    fill_in_from_cluster_object();
    // These ask kubeadm to pick an address.
    std::erase(config_.names.advertise_addresses, "0.0.0.0");
    std::erase(config_.names.advertise_addresses, "::");
    return std::move(config_);
  }

 private:
  void read_object(const Document& document) {
    if (document.text("apiVersion").find("cluster.x-k8s.io/") != std::string::npos)
      return read_cluster_api(document);
    if (document.text("kind") != "ConfigMap") return read_configuration(document);
    for (const char* key : {"MasterConfiguration", "InitConfiguration", "ClusterConfiguration"}) {
      const std::string path = fmt::format("data.{}", key);
      const auto node = document.find(path);
      if (!node) continue;
      const std::string origin = fmt::format("{} ({})", document.origin(), path);
      for (const YAML::Node& root : files::parse_yaml(node->Scalar(), origin)) {
        read_configuration({root, origin, node->Scalar(), config_.warnings});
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
    note_kind(document, kind);
    if (is_cluster || kinds_.size() == 1) config_.version = layout.version;
    if (is_cluster) read_cluster(document, layout);
    if (is_init || !is_cluster) read_node(document, is_init ? layout.address : layout.join_address);
    warn_of_misplaced_keys(document, layout, is_cluster, is_init);
  }

  void note_kind(const Document& document, const std::string& kind) {
    if (!kinds_.insert(kind).second) {
      document.fail(document.root(), fmt::format("a second {}; keep only one", kind));
    }
  }

  void read_cluster_api(const Document& document) {
    const std::string kind = document.text("kind");
    if (kind == "Cluster") {
      note_kind(document, kind);
      document.collect("spec.clusterNetwork.services.cidrBlocks", first_service_address,
                       cluster_object_.service_addresses, true);
      document.collect("spec.clusterNetwork.serviceDomain", parse_name,
                       cluster_object_.dns_domains);
      document.collect("spec.controlPlaneEndpoint.host", parse_endpoint, cluster_object_.endpoints);
      const std::string port = document.text("spec.controlPlaneEndpoint.port");
      for (std::string& endpoint : cluster_object_.endpoints) {
        if (port.empty() || port == "0") continue;
        try {
          endpoint = parse_endpoint(endpoint.substr(0, endpoint.rfind(':') + 1) + port);
        } catch (const Error& error) {
          document.fail(document.root(),
                        fmt::format("spec.controlPlaneEndpoint: {}", error.what()));
        }
      }
    } else if (kind == "KubeadmControlPlane" || kind == "KubeadmControlPlaneTemplate") {
      note_kind(document, kind);
      const std::string spec = kind.ends_with("Template") ? "spec.template.spec" : "spec";
      if (const auto node = document.find(spec + ".kubeadmConfigSpec.clusterConfiguration")) {
        read_cluster(document.part(*node), kLayouts.back());
      }
    }
  }

  // Cluster API takes these from the Cluster where kubeadm's own settings leave them out.
  void fill_in_from_cluster_object() {
    for (const auto names :
         {&ClusterNames::service_addresses, &ClusterNames::dns_domains, &ClusterNames::endpoints}) {
      if ((config_.names.*names).empty() && !(cluster_object_.*names).empty()) {
        (config_.names.*names).push_back((cluster_object_.*names).front());
      }
    }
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
  ClusterNames cluster_object_;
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
