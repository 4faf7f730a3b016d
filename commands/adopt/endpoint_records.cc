#include "commands/adopt/endpoint_records.h"

#include <algorithm>

#include "commands/adopt/yaml_edit.h"
#include "files/error.h"
#include "files/strings.h"
#include "proxy/client/kubeconfig.h"

namespace kubefront::adopt {
namespace {

using Format = EndpointRecord::Format;

YamlPath endpoint_path(Format format) {
  if (format == Format::kClusterConfiguration) return {"controlPlaneEndpoint"};
  return {"clusters", "0", "cluster", "server"};
}

// kubeadm adds the endpoint to new certificates anyway. Listing it keeps it there should the
// endpoint move again.
std::string with_san(const std::string& text, const std::string& host) {
  const YamlPath sans{"apiServer", "certSANs"};
  const auto is_host = [&](const std::string& san) { return files::lower_case(san) == host; };
  return std::ranges::any_of(yaml_values(text, sans), is_host) ? text
                                                               : yaml_append(text, sans, host);
}

}  // namespace

const std::string& EndpointRecord::text_in(const client::ConfigMap& map) const {
  const auto found = map.data.find(key);
  if (found == map.data.end()) throw Error("it has no key " + key);
  return found->second;
}

std::optional<files::HostPort> EndpointRecord::endpoint_in(const std::string& text) const {
  const std::vector<std::string> values = yaml_values(text, endpoint_path(format));
  if (values.empty() || values[0].empty()) return std::nullopt;
  return format == Format::kKubeconfig ? client::parse_server_url(values[0])
                                       : files::parse_host_port(values[0]);
}

std::string EndpointRecord::pointed_at(const files::HostPort& endpoint, std::string text) const {
  const bool is_kubeconfig = format == Format::kKubeconfig;
  if (is_kubeconfig && (yaml_values(text, endpoint_path(format)).empty() ||
                        !yaml_values(text, {"clusters", "1", "cluster", "server"}).empty())) {
    throw Error("expected a kubeconfig with one cluster");
  }
  if (endpoint_in(text) != endpoint) {
    const std::string scheme = is_kubeconfig ? "https://" : "";
    text = yaml_set(text, endpoint_path(format), scheme + endpoint.to_string());
  }
  return is_kubeconfig ? text : with_san(text, endpoint.host);
}

const std::vector<EndpointRecord>& endpoint_records() {
  static const std::vector<EndpointRecord> records = {
      {{"kube-system", "kubeadm-config"},
       "ClusterConfiguration",
       Format::kClusterConfiguration,
       false},
      {{"kube-public", "cluster-info"}, "kubeconfig", Format::kKubeconfig, false},
      {{"kube-system", "kube-proxy"}, "kubeconfig.conf", Format::kKubeconfig, true}};
  return records;
}

}  // namespace kubefront::adopt
