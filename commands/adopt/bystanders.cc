#include "commands/adopt/bystanders.h"

#include <algorithm>

#include "proxy/client/describe.h"

namespace kubefront::adopt {
namespace {

using client::member;
using client::text_of;
using nlohmann::json;

bool has(const json& list, const char* value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

std::string title_of(const std::string& kind, const json& object) {
  const std::string name_space = text_of(object, "/metadata/namespace");
  return client::one_line(kind + " " + (name_space.empty() ? "" : name_space + "/") +
                          text_of(object, "/metadata/name"));
}

// Afterwards an apiserver's node is a remote node like any other, or a stranger if it runs no
// Cilium.
bool admits_only_by_entity(const json& spec) {
  bool names_apiserver = false;
  for (const json& rule : member(spec, "/ingress")) {
    const json& entities = member(rule, "/fromEntities");
    const bool admits_nodes =
        has(entities, "remote-node") || has(entities, "cluster") || has(entities, "all");
    names_apiserver = names_apiserver || (has(entities, "kube-apiserver") && !admits_nodes);
  }
  return names_apiserver;
}

void find_cilium_policies(const client::Objects& api, std::vector<Bystander>& found) {
  for (const auto& [plural, kind] :
       {std::pair{"ciliumnetworkpolicies", "CiliumNetworkPolicy"},
        {"ciliumclusterwidenetworkpolicies", "CiliumClusterwideNetworkPolicy"}}) {
    api.list({std::string("/apis/cilium.io/v2/") + plural, plural}, [&, title = kind](
                                                                        const json& policy) {
      const json& specs = member(policy, "/specs");
      if (!admits_only_by_entity(member(policy, "/spec")) &&
          std::none_of(specs.begin(), specs.end(), admits_only_by_entity))
        return;
      found.push_back({title_of(title, policy),
                       "admits the apiservers as the entity kube-apiserver, which would stand only "
                       "for kubefront's hosts, so their calls to webhooks would time out",
                       "add `host` and `remote-node` to that rule's fromEntities; apiservers on "
                       "hosts without Cilium need a fromCIDR too"});
    });
  }
}

bool selects(const json& selector, const json& labels) {
  for (const auto& [key, value] : member(selector, "/matchLabels").items()) {
    if (!labels.contains(key) || labels[key] != value) return false;
  }
  return std::ranges::all_of(member(selector, "/matchExpressions"), [&](const json& expression) {
    const std::string key = text_of(expression, "/key");
    const std::string how = text_of(expression, "/operator");
    const json& values = member(expression, "/values");
    const bool is_there = labels.contains(key);
    const bool is_among =
        is_there && std::find(values.begin(), values.end(), labels[key]) != values.end();
    return how == "In" ? is_among : how == "NotIn" ? !is_among : is_there == (how == "Exists");
  });
}

void find_service_monitors(const client::Objects& api, std::vector<Bystander>& found) {
  const json service =
      api.get({"/api/v1/namespaces/default/services/kubernetes", "the kubernetes Service"})
          .value_or(json());
  api.list(
      {"/apis/monitoring.coreos.com/v1/servicemonitors", "the ServiceMonitors"},
      [&](const json& monitor) {
        const json& names = member(monitor, "/spec/namespaceSelector/matchNames");
        const bool looks_in_default =
            member(monitor, "/spec/namespaceSelector/any") == true || has(names, "default") ||
            (names.empty() && text_of(monitor, "/metadata/namespace") == "default");
        const json& endpoints = member(monitor, "/spec/endpoints");
        const bool takes_port =
            std::any_of(endpoints.begin(), endpoints.end(), [](const json& each) {
              return text_of(each, "/port") == "https" || text_of(each, "/port").empty();
            });
        if (!looks_in_default || !takes_port ||
            !selects(member(monitor, "/spec/selector"), member(service, "/metadata/labels")))
          return;
        const bool is_from_chart =
            text_of(monitor, "/metadata/labels/app.kubernetes.io~1managed-by") == "Helm";
        found.push_back({title_of("ServiceMonitor", monitor),
                         "would scrape kubefront as an apiserver, so its sums would be wrong and "
                         "KubeAPIDown would stay silent",
                         is_from_chart
                             ? "turn the chart's monitor of the apiservers off, and apply "
                               "examples/pods/service-monitor.yaml"
                             : "give it the two selectors of examples/pods/service-monitor.yaml"});
      });
}

void find_agents(const client::Objects& api, std::vector<Bystander>& found) {
  std::string distribution;
  api.list({"/api/v1/nodes", "the nodes"}, [&](const json& node) {
    const std::string kubelet = text_of(node, "/status/nodeInfo/kubeletVersion");
    if (kubelet.find("+k3s") != std::string::npos) distribution = "k3s";
    if (kubelet.find("+rke2") != std::string::npos) distribution = "RKE2";
    if (text_of(node, "/status/nodeInfo/osImage").starts_with("Talos")) distribution = "Talos";
  });
  if (distribution.empty()) return;
  found.push_back(
      {"the " + distribution + " nodes",
       "would take kubefront's hosts for their own control-plane nodes",
       "leave `pods` unset, and send single workloads through kubefront by their environment"});
}

}  // namespace

std::vector<Bystander> find_bystanders(const client::Objects& api) {
  std::vector<Bystander> found;
  find_agents(api, found);
  find_service_monitors(api, found);
  find_cilium_policies(api, found);
  return found;
}

}  // namespace kubefront::adopt
