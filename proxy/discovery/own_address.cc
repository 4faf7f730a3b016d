#include "proxy/discovery/own_address.h"

#include "proxy/net/socket.h"

namespace kubefront::discovery {

bool is_own_address(const config::Config& config, const files::HostPort& address) {
  return std::ranges::any_of(config.listen, [&](const files::HostPort& listener) {
    return net::leads_to(net::Address(listener), net::Address(address));
  });
}

}  // namespace kubefront::discovery
