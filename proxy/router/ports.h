#pragma once

#include <list>
#include <map>

#include "proxy/net/listener.h"

namespace kubefront::router {

// The router's listening sockets of one kind. Unlike an instance's, each stands alone: an address
// that cannot be opened is one cluster's problem.
class Ports {
 public:
  // By address.
  using Problems = std::map<std::string, std::string>;

  Ports(net::Loop& loop, net::Listener::Handler& handler) : loop_(loop), handler_(handler) {}

  // Listens on these and no others, with the sockets in `inherited` that fit.
  Problems use(std::vector<files::HostPort> wanted, std::vector<Descriptor>& inherited);
  // A new process has the same sockets, and accepts what waits on them.
  void hand_over() { ports_.clear(); }
  void close();

  bool empty() const { return ports_.empty(); }
  std::vector<int> descriptors() const;

 private:
  struct Port {
    Port(files::HostPort own, net::Loop& loop, Descriptor socket, net::Listener::Handler& handler)
        : address(std::move(own)), listener(loop, std::move(socket), handler) {}

    files::HostPort address;
    net::Listener listener;
  };

  Descriptor open(const files::HostPort& address, std::vector<Descriptor>& inherited,
                  int& error) const;

  net::Loop& loop_;
  net::Listener::Handler& handler_;
  std::list<Port> ports_;
};

}  // namespace kubefront::router
