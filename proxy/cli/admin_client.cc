#include "proxy/cli/admin_client.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "proxy/base/log_format.h"
#include "proxy/client/http.h"
#include "proxy/config/config.h"
#include "proxy/kube/url.h"
#include "proxy/observe/admin_site.h"

namespace kubefront::cli {

// With defaults where an older proxy lacks a field, or a grouping does.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ProxyStatus::Backend, name, address, state, reason,
                                                version, usable, draining, removed, recent_share,
                                                since, open_requests, open_watches, open_tunnels,
                                                silent_since, since_first_check)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProxyStatus::Change, time, backend, from, to, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ProxyStatus::User, name, claimed_name, recent_share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProxyStatus::Certificate, name, not_after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProxyStatus, version, mode, not_ready_reason, ready,
                                   failing_open, now, started, connections, backends,
                                   recent_changes, certificates)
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

files::HostPort default_address() {
  return config::Config().admin.value();
}

// Also takes the address of the live page, as copied from a browser.
files::HostPort parse_address(std::string_view text) {
  constexpr std::string_view kScheme = "http://";
  if (text.starts_with(kScheme)) text.remove_prefix(kScheme.size());
  if (text.ends_with('/')) text.remove_suffix(1);
  return files::parse_host_port(text, default_address().port);
}

}  // namespace

Option AdminClient::option() {
  return {.name = "--admin",
          .value_name = "ADDR",
          .help = "The proxy's admin listener (default " + default_address().to_string() + ")"};
}

AdminClient::AdminClient(const Arguments& arguments)
    : address_(arguments.parse("--admin", parse_address).value_or(default_address())) {}

ProxyStatus AdminClient::status() const {
  std::string body = call("GET", "/status");
  try {
    const json parsed = json::parse(body);
    auto status = parsed.get<ProxyStatus>();
    if (!parsed.at("users").is_null()) parsed.at("users").get_to(status.users);
    if (parsed.contains("rules")) parsed.at("rules").get_to(status.rules);
    status.shared_watches = parsed.value("/shared_watches/streams"_json_pointer, uint64_t{0});
    status.followers = parsed.value("/shared_watches/followers"_json_pointer, uint64_t{0});
    if (const json pods = parsed.value("pods", json()); !pods.is_null()) {
      status.pods = {pods.at("advertise"), pods.at("listed"), pods.at("addresses"),
                     pods.at("problem")};
    }
    status.json = std::move(body);
    return status;
  } catch (const json::exception&) {
    throw not_an_admin_listener();
  }
}

template <class List>
List AdminClient::get(const std::string& path) const {
  const std::string body = call("GET", path);
  try {
    auto list = json::parse(body).get<List>();
    // In ASCII, since JSON lets through characters that some terminals obey.
    list.json = nlohmann::ordered_json::parse(body).dump(2, ' ', true) + '\n';
    return list;
  } catch (const json::exception&) {
    throw not_an_admin_listener();
  }
}

CallerList AdminClient::callers(const std::string& by, const std::string& sort,
                                size_t limit) const {
  return get<CallerList>(fmt::format("/callers?by={}&sort={}", by, sort) +
                         (limit > 0 ? fmt::format("&limit={}", limit) : ""));
}

ClientCertificateList AdminClient::client_certificates() const {
  return get<ClientCertificateList>("/client-certificates");
}

std::vector<std::string> AdminClient::drain(const std::string& backend, bool force) const {
  return act(fmt::format("/drain?backend={}&force={}", kube::query_escape(backend), force));
}

std::vector<std::string> AdminClient::undrain(const std::string& backend) const {
  return act("/undrain?backend=" + kube::query_escape(backend));
}

std::vector<std::string> AdminClient::act(const std::string& path) const {
  try {
    return json::parse(call("POST", path)).at("backends").get<std::vector<std::string>>();
  } catch (const json::exception&) {
    throw not_an_admin_listener();
  }
}

std::string AdminClient::call(const std::string& method, const std::string& path) const {
  client::Reply reply = client::send(
      {.address = address_, .security = client::Security::kPlain},
      {.method = method, .path = path, .headers = {{std::string(observe::kActionHeader), "1"}}});
  if (!reply.answered()) {
    throw Error(
        fmt::format("no answer from {}: {}. Is kubefront running? If its `admin` key names "
                    "another address, give that with --admin",
                    address_.to_string(), reply.problem));
  }
  if (reply.succeeded()) return std::move(reply.body);
  const json refusal = json::parse(reply.body, nullptr, false);
  if (!refusal.contains("error") || !refusal["error"].is_string()) throw not_an_admin_listener();
  throw Error(log::printable(refusal["error"].get<std::string>()));
}

Error AdminClient::not_an_admin_listener() const {
  return Error{
      fmt::format("{} does not answer as kubefront's admin listener; give --admin the "
                  "address in the `admin` key",
                  address_.to_string())};
}

}  // namespace kubefront::cli
