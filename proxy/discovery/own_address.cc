#include "proxy/discovery/own_address.h"

#include "proxy/net/socket.h"

namespace kubefront::discovery {

std::vector<files::HostPort> own_addresses(const config::Config& config) {
  std::vector<files::HostPort> own = config.listen;
  if (config.pods) own.push_back(config.pods->advertise);
  return own;
}

bool is_own_address(const std::vector<files::HostPort>& own, const files::HostPort& address) {
  return std::ranges::any_of(own, [&](const files::HostPort& listener) {
    return net::leads_to(net::Address(listener), net::Address(address));
  });
}

tls::LoopGuard loop_guard_for(config::Mode mode, bool is_configured) {
  if (!is_configured) return tls::LoopGuard::kAll;
  return mode == config::Mode::kTerminate ? tls::LoopGuard::kTerminating : tls::LoopGuard::kNone;
}

}  // namespace kubefront::discovery
