#include "proxy/cluster/cluster.h"

#include <fmt/format.h>

#include "proxy/discovery/own_address.h"

namespace kubefront::cluster {

Cluster::Cluster(net::Loop& loop, const config::Config& config, Listener& listener)
    : config_(config),
      listener_(listener),
      connector_(loop, config),
      health_(
          connector_, [this](const auto& set) { on_checked(set); },
          [this](const upstream::Backend& backend, uint32_t run) {
            return credentials_.may_use(backend.address().host_port(), run);
          }),
      credentials_(loop, config, *this),
      discovery_(config, [this, &loop](discovery::Found found) {
        loop.post([this, found = std::move(found)] { on_discovered(found); });
      }) {
  use_new_credentials();
}

void Cluster::commit(CredentialsPtr credentials) {
  credentials_.commit(std::move(credentials));
  use_new_credentials();
  discovery_.reconfigure(config_);
}

void Cluster::on_credentials_changed(CredentialStore::Change change) {
  use_new_credentials();
  listener_.on_credentials_changed(change);
}

void Cluster::use_new_credentials() {
  if (connector_.uses(credentials()->backend_tls)) return;
  connector_.set_tls(credentials()->backend_tls);
  health_.reconnect();
}

void Cluster::on_discovered(const discovery::Found& found) {
  discovered_ = true;
  own_address_.clear();
  note_unresolved(found.unresolved);
  std::vector<health::NamedAddress> backends;
  std::vector<files::HostPort> addresses;
  for (const discovery::FoundBackend& backend : found.backends) {
    const net::Address address(backend.address);
    if (listener_.is_own_address(address)) {
      log::error(
          "left out a backend that is this proxy's own address; change `listen` or `backends`",
          {{"backend", backend.name}});
      own_address_ = backend.name;
    } else {
      addresses.push_back(address.host_port());
      backends.push_back(
          {backend.name, address, discovery::loop_guard_for(config_.mode, backend.is_configured)});
    }
  }
  credentials_.set_apiservers(addresses);
  health_.set_backends(backends);
}

void Cluster::note_unresolved(const std::vector<std::string>& names) {
  const std::vector<health::BackendReport> before = std::exchange(unresolved_, {});
  for (const std::string& name : names) {
    const auto known = std::ranges::find(before, name, &health::BackendReport::name);
    unresolved_.push_back({.name = name,
                           .address = name,
                           .state = health::BackendState::kDown,
                           .reason = "its name does not resolve",
                           .since = known != before.end() ? known->since : tls::unix_now(),
                           .since_first_check = true});
  }
}

void Cluster::on_checked(const upstream::BackendSet& set) {
  discovery::Checks checks;
  for (const upstream::BackendStatus& status : set.backends) {
    if (status.ready) checks.ready.push_back(status.backend->address().host_port());
    if (status.is_kubefront) checks.kubefronts.push_back(status.backend->address().host_port());
  }
  discovery_.note_checks(std::move(checks));
  listener_.on_backends_changed(set);
}

std::vector<health::BackendReport> Cluster::describe_backends() const {
  std::vector<health::BackendReport> reports = health_.describe();
  reports.insert(reports.end(), unresolved_.begin(), unresolved_.end());
  return reports;
}

std::string Cluster::not_ready_reason() const {
  std::string problem;
  if (config_.mode == config::Mode::kTerminate)
    problem = credentials()->folder->date_problem(tls::unix_now());
  if (problem.empty()) problem = health_.not_ready_reason();
  if (problem.empty() || own_address_.empty()) return problem;
  return fmt::format("{}; the backend {} is {}; {}", problem, own_address_,
                     discovery::kOwnAddressProblem, discovery::kOwnAddressFix);
}

}  // namespace kubefront::cluster
