#include "proxy/pods/reconciler.h"

#include <fmt/format.h>

#include <future>

#include "proxy/base/log.h"
#include "tls/certificate.h"

namespace kubefront::pods {

Reconciler::Outcome Reconciler::run(const client::Objects& api, const files::HostPort& own,
                                    bool serves) {
  discovery::add_new(advertised_, {own});
  Claims claims = send_heartbeat(api, own, serves);
  const Slice slice = read_slice(api, own_slice());
  liveness_.observe(std::move(claims), slice.addresses, Clock::now());

  Addresses given_up = advertised_;
  std::erase_if(given_up, [this](const auto& address) { return liveness_.is_claimed(address); });
  const Addresses dead = serves ? find_dead(api) : Addresses();
  Outcome outcome{.listed = slice.addresses};
  Addresses& listed = outcome.listed;
  discovery::remove_all(listed, given_up);
  discovery::remove_all(listed, dead);
  if (serves && !listed.empty() && listed.front().port != own.port) {
    outcome.problem = fmt::format(
        "other instances advertise port {}, and a slice has one port; use it in pods.advertise",
        listed.front().port);
  } else if (serves) {
    discovery::add_new(listed, {own});
  }
  // The last address stays, so that pods are served as soon as its instance is back.
  if (listed.empty() && !slice.addresses.empty() &&
      read_slice(api, apiservers_slice()).addresses.empty()) {
    listed = slice.addresses;
  }

  if (listed != slice.addresses) write_own_slice(api, slice, listed);
  if (!dead.empty()) {
    log::warning("took addresses with no live instance out of the kubernetes Service",
                 {{"addresses", discovery::joined(dead, ",")}});
  }
  outcome.has_left = std::ranges::any_of(given_up, [&](const files::HostPort& address) {
    return discovery::contains(slice.addresses, address) && !discovery::contains(listed, address);
  });
  advertised_ = {own};
  obsolete_claims_ = liveness_.obsolete_claims(listed);
  return outcome;
}

Claims Reconciler::send_heartbeat(const client::Objects& api, const files::HostPort& own,
                                  bool serves) {
  std::vector<std::string> dropped = std::exchange(obsolete_claims_, {});
  if (serves) {
    return update_claims(api, {{instance_, {own, tls::format_time(tls::unix_now())}}}, dropped);
  }
  dropped.push_back(instance_);
  return update_claims(api, {}, dropped);
}

Addresses Reconciler::find_dead(const client::Objects& api) const {
  const Addresses silent = liveness_.silent();
  std::vector<std::future<bool>> probes;
  probes.reserve(silent.size());
  for (const files::HostPort& address : silent) {
    probes.push_back(std::async(std::launch::async, [&] { return answers(api, address); }));
  }
  Addresses dead = liveness_.abandoned();
  for (size_t i = 0; i < silent.size(); ++i) {
    if (!probes[i].get()) dead.push_back(silent[i]);
  }
  return dead;
}

bool answers(const client::Objects& api, const files::HostPort& address) {
  client::Server server = api.server;
  server.address = address;
  server.credentials = {};
  const client::Reply reply =
      client::send(server, {.path = "/version", .timeout = api.timeout}, api.stop);
  return reply.answered() && reply.status < 500;
}

}  // namespace kubefront::pods
