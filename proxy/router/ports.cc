#include "proxy/router/ports.h"

#include <algorithm>

#include "proxy/base/log.h"
#include "proxy/config/config.h"
#include "proxy/net/socket.h"
#include "proxy/router/route_table.h"

namespace kubefront::router {

Ports::Problems Ports::use(std::vector<files::HostPort> wanted,
                           std::vector<Descriptor>& inherited) {
  // The widest first, since it takes the connections of the others on its port.
  std::ranges::stable_sort(wanted, {}, [](const files::HostPort& address) {
    return address.host == "::" ? 0 : address.host == "0.0.0.0" ? 1 : 2;
  });
  Problems problems;
  std::list<Port> kept;
  for (const files::HostPort& address : wanted) {
    const auto is_covering = [&](const Port& port) { return covers(port.address, address); };
    if (std::ranges::any_of(kept, is_covering) || problems.contains(address.to_string())) continue;
    int error = 0;
    if (const auto port = std::ranges::find(ports_, address, &Port::address);
        port != ports_.end()) {
      kept.splice(kept.end(), ports_, port);
    } else if (Descriptor socket = open(address, inherited, error)) {
      net::tune(socket.get(), config::Timeouts().keepalive);
      kept.emplace_back(address, loop_, std::move(socket), handler_).listener.start();
      log::change("listening", {{"address", address.to_string()}});
    } else {
      problems[address.to_string()] = net::describe_error(error);
    }
  }
  close();
  ports_ = std::move(kept);
  return problems;
}

Descriptor Ports::open(const files::HostPort& address, std::vector<Descriptor>& inherited,
                       int& error) const {
  // As from 127.0.0.1 to 0.0.0.0: the old socket stays until the new one is up.
  std::vector<int> replaced;
  for (const Port& port : ports_) {
    if (port.address.port == address.port) replaced.push_back(port.listener.fd());
  }
  for (Descriptor& socket : inherited) {
    if (socket && net::Address::local_of(socket.get()).host_port() == address)
      return std::move(socket);
  }
  return net::listen_on(net::Address(address), false, replaced, error);
}

void Ports::close() {
  for (Port& port : ports_) port.listener.accept_waiting();
  ports_.clear();
}

std::vector<int> Ports::descriptors() const {
  std::vector<int> found;
  for (const Port& port : ports_) found.push_back(port.listener.fd());
  return found;
}

}  // namespace kubefront::router
