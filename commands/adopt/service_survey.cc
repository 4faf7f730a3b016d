#include "commands/adopt/service_survey.h"

#include <fmt/format.h>

#include "commands/adopt/endpoint_records.h"
#include "commands/adopt/reconciler_flag.h"
#include "commands/adopt/yaml_edit.h"
#include "proxy/client/describe.h"
#include "proxy/discovery/endpoint_slice.h"
#include "proxy/pods/reconciler.h"
#include "proxy/pods/requirements.h"

namespace kubefront::adopt {
namespace {

constexpr auto kProbeTimeout = 3s;

Apiserver apiserver_of(const nlohmann::json& pod, const std::string& address) {
  Apiserver apiserver{.address = files::parse_host_port(address),
                      .node = client::one_line(client::text_of(pod, "/spec/nodeName"))};
  const std::string flag = fmt::format("--{}=", kReconcilerFlag);
  for (const nlohmann::json& word : client::member(pod, "/spec/containers/0/command")) {
    const std::string text = client::text_of(word, "");
    if (text.starts_with(flag)) apiserver.publishes = text != flag + kNoReconciler;
  }
  apiserver.is_running =
      std::ranges::any_of(client::member(pod, "/status/conditions"), [](const auto& condition) {
        return client::member(condition, "/type") == "Ready" &&
               client::member(condition, "/status") == "True";
      });
  return apiserver;
}

std::vector<Apiserver> read_apiserver_pods(const client::Objects& api) {
  std::vector<Apiserver> found;
  api.list({"/api/v1/namespaces/kube-system/pods?labelSelector=component%3Dkube-apiserver",
            "the apiservers' pods"},
           [&](const nlohmann::json& pod) {
             const std::string address = client::text_of(
                 pod,
                 "/metadata/annotations/"
                 "kubeadm.kubernetes.io~1kube-apiserver.advertise-address.endpoint");
             if (!address.empty()) found.push_back(apiserver_of(pod, address));
           });
  return found;
}

// As a pod dials it: by the Service's IP, which no certificate chosen by SNI can name.
client::Server as_pod(const ServiceSurvey& survey, const files::HostPort& address) {
  const client::Server& own = survey.api.server;
  return {.address = address,
          .name = survey.service_ip,
          .cas = own.cas,
          .credentials = own.credentials,
          .proxy = own.proxy};
}

}  // namespace

std::string Apiserver::title() const {
  return node.empty() ? address.to_string() : fmt::format("{} ({})", node, address.to_string());
}

std::string titles_of(const std::vector<Apiserver>& apiservers) {
  std::string text;
  for (const Apiserver& each : apiservers) text += (text.empty() ? "" : ", ") + each.title();
  return text;
}

ServiceSurvey::ServiceSurvey(const client::Server& server)
    : api{server},
      cluster_id(client::read_cluster_id(server)),
      service_ip(pods::read_service_ip(api)),
      kubeadm_config(client::read_config_map(server, kubeadm_record().id)),
      instances(pods::read_slice(api, pods::own_slice())),
      published(pods::read_slice(api, pods::apiservers_slice())),
      apiservers(read_apiserver_pods(api)) {
  api.list({std::string(discovery::kPodSliceListPath), "the apiservers' EndpointSlices"},
           [this](const nlohmann::json& slice) {
             discovery::add_new(selected, discovery::ready_addresses(slice));
           });
  for (const files::HostPort& address : published.addresses) {
    if (std::ranges::count(apiservers, address, &Apiserver::address) != 0) continue;
    const bool runs = answers(address);
    apiservers.push_back({.address = address, .publishes = runs, .is_running = runs});
  }
  if (!kubeadm_config) return;
  try {
    const std::string& text = kubeadm_record().text_in(*kubeadm_config);
    configured_reconciler = reconciler_in(text);
    for (const std::string& name : yaml_values(text, {"networking", "dnsDomain"}))
      dns_domain = name;
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", kubeadm_config->id.to_string(), error.what()));
  }
}

std::vector<Apiserver> ServiceSurvey::publishing() const {
  std::vector<Apiserver> found = apiservers;
  std::erase_if(found, [](const Apiserver& each) { return !each.publishes; });
  return found;
}

Addresses ServiceSurvey::leftovers() const {
  return std::ranges::any_of(publishing(), &Apiserver::is_running) ? Addresses()
                                                                   : published.addresses;
}

bool ServiceSurvey::answers(const files::HostPort& address) const {
  return pods::answers({.server = as_pod(*this, address), .timeout = kProbeTimeout}, address);
}

std::string ServiceSurvey::instance_problem(const files::HostPort& address) const {
  const client::Server instance = as_pod(*this, address);
  const client::Reply reply = client::send(instance, {.path = "/readyz"});
  if (!reply.peer_chain.empty() && reply.failure != client::Failure::kUntrusted) {
    const auto missing = pods::missing_names(reply.peer_chain[0].get(), service_ip, dns_domain);
    if (!missing.empty()) return pods::explain_missing(missing);
  }
  if (!reply.succeeded()) {
    return fmt::format("it does not work from here: {}; run `kubefront doctor` on its host",
                       client::describe_failure(reply));
  }
  if (client::read_cluster_id(instance) == cluster_id) return "";
  return "it leads to another cluster; check its `backends`";
}

}  // namespace kubefront::adopt
