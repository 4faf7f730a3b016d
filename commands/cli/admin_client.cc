#include "commands/cli/admin_client.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "commands/cli/cluster_option.h"
#include "proxy/kube/url.h"

namespace kubefront::cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProxyStatus::Backend, name, address, state, reason, version,
                                   usable, draining, removed, recent_share, since, open_requests,
                                   open_watches, open_tunnels, silent_since, since_first_check)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProxyStatus::Change, time, backend, from, to, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProxyStatus::User, name, claimed_name, recent_share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProxyStatus::Certificate, name, not_after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProxyStatus, version, mode, not_ready_reason, ready,
                                   failing_open, now, started, connections, warnings, backends,
                                   recent_changes, certificates)
// With defaults, since a row has only the labels of its grouping.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CallerLabel, user, claimed_user, agent, address,
                                                verb, resource, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CallerList::Caller, user, claimed_user, agent,
                                                address, resource, requests_per_second,
                                                errors_per_second, bytes_per_second,
                                                apiserver_seconds_per_second, open_requests,
                                                open_watches, groups, users, agents, addresses,
                                                operations)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallerList::ListQueue, limit, running, waiting)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallerList, by, sort, now, callers, rules, list_queue)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClientCertificateList::Certificate, subject, sha256, address,
                                   rejected, not_after, last_seen)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ClientCertificateList, now, certificates)

namespace {

using nlohmann::json;

std::string read_status(const ControlClient& control) {
  try {
    return control.get("/status");
  } catch (const Instance::Forbidden&) {
    if (!control.instance().has_admin_listener()) throw;
    return with_cluster_key(control.instance().read_public("/status"),
                            control.instance().cluster());
  }
}

}  // namespace

ProxyStatus AdminClient::status() const {
  std::string body = read_status(control_);
  const json parsed = json::parse(body);
  auto status = parsed.get<ProxyStatus>();
  status.instances = instances_in(parsed);
  status.instance_name = parsed.value("/renewal/instance"_json_pointer, "");
  status.is_renewal_overdue = parsed.value("/renewal/overdue"_json_pointer, false);
  status.renewal_problem = parsed.value("/renewal/problem"_json_pointer, "");
  status.renewal_due = parsed.value("/renewal/due"_json_pointer, int64_t{0});
  status.has_names = !parsed.at("users").is_null();
  if (status.has_names) {
    parsed.at("users").get_to(status.users);
    parsed.at("rules").get_to(status.rules);
  }
  parsed.at("/shared_watches/streams"_json_pointer).get_to(status.shared_watches);
  parsed.at("/shared_watches/followers"_json_pointer).get_to(status.followers);
  if (const json& pods = parsed.at("pods"); !pods.is_null()) {
    status.pods = {pods.at("advertise"), pods.at("listed"), pods.at("addresses"),
                   pods.at("problem")};
  }
  status.json = std::move(body);
  return status;
}

template <class List>
List AdminClient::get(const std::string& path) const {
  const std::string body = control_.get(path);
  const json parsed = json::parse(body);
  auto list = parsed.get<List>();
  list.instances = instances_in(parsed);
  // In ASCII, since JSON lets through characters that some terminals obey.
  list.json = nlohmann::ordered_json::parse(body).dump(2, ' ', true) + '\n';
  return list;
}

CallerList AdminClient::callers(const std::string& by, const std::string& sort,
                                size_t limit) const {
  return get<CallerList>(fmt::format("/callers?by={}&sort={}", by, sort) +
                         (limit > 0 ? fmt::format("&limit={}", limit) : ""));
}

ClientCertificateList AdminClient::client_certificates() const {
  return get<ClientCertificateList>("/client-certificates");
}

ControlClient::Json AdminClient::drain(const std::string& backend, bool force) const {
  return control_.change(
      "POST", fmt::format("/drain?backend={}&force={}", kube::query_escape(backend), force));
}

ControlClient::Json AdminClient::undrain(const std::string& backend) const {
  return control_.change("POST", "/undrain?backend=" + kube::query_escape(backend));
}

}  // namespace kubefront::cli
