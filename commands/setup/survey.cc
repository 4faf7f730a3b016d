#include "commands/setup/survey.h"

#include "certs/pki_folder.h"
#include "commands/adopt/endpoint_records.h"
#include "commands/adopt/yaml_edit.h"
#include "files/text_file.h"
#include "proxy/discovery/addresses.h"
#include "proxy/discovery/endpoint_slice.h"
#include "proxy/net/socket.h"

namespace kubefront::setup {

std::vector<std::string> local_apiservers(const Target& target,
                                          const certs::KubeadmConfig& config) {
  const std::filesystem::path manifest = target / "/etc/kubernetes/manifests/kube-apiserver.yaml";
  std::vector<std::string> found;
  if (tls::is_present(manifest)) {
    found = adopt::yaml_values(files::read_text(manifest),
                               {"metadata", "annotations",
                                "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"});
  }
  if (found.empty()) found = config.names.advertise_addresses;
  if (found.empty() && !target.is_image()) {
    // As kubeadm does, it takes the address of the default route. This one is for documentation.
    const std::string ip = net::local_ip_towards(net::Address({"203.0.113.1", 1}));
    if (!ip.empty()) found = {ip};
  }
  for (std::string& each : found) each = files::parse_host_port(each).to_string();
  return found;
}

ClusterFacts ask_cluster(const client::Objects& api) {
  ClusterFacts facts;
  discovery::Addresses listed;
  for (const std::string_view path : {discovery::kSliceListPath, discovery::kPodSliceListPath}) {
    api.list({std::string(path), "the apiservers' EndpointSlices"},
             [&](const nlohmann::json& slice) {
               discovery::add_new(listed, discovery::ready_addresses(slice));
             });
  }
  for (const files::HostPort& address : listed) facts.apiservers.push_back(address.to_string());
  facts.service_ip = client::text_of(
      api.get({"/api/v1/namespaces/default/services/kubernetes", "the kubernetes Service"})
          .value_or(nlohmann::json()),
      "/spec/clusterIP");
  const adopt::EndpointRecord& record = adopt::kubeadm_record();
  if (const auto map = client::read_config_map(api.server, record.id)) {
    if (const auto endpoint = record.endpoint_in(record.text_in(*map)))
      facts.endpoint = endpoint->to_string();
  }
  return facts;
}

std::vector<std::string> names_in_use(const std::filesystem::path& kubeadm_pki,
                                      const std::string& endpoint) {
  std::error_code ignored;
  if (!exists(kubeadm_pki / "apiserver.crt", ignored)) return {};
  const certs::Certificates chain =
      certs::read_optional_certificates(kubeadm_pki / "apiserver.crt");
  if (!tls::names_host(chain.front().get(), files::parse_host_port(endpoint).host)) return {};
  return tls::sans_of(chain.front().get());
}

}  // namespace kubefront::setup
