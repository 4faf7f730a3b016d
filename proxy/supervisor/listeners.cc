#include "proxy/supervisor/listeners.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/discovery/own_address.h"
#include "proxy/net/socket.h"
#include "proxy/supervisor/router_socket.h"

namespace kubefront::supervisor {
namespace {

using Role = Listeners::Role;

struct Wanted {
  net::Address address;
  Role role;
};

std::vector<Wanted> wanted_by(const config::Config& config) {
  std::vector<Wanted> wanted;
  for (const files::HostPort& one : config.listen)
    wanted.push_back({net::Address(one), Role::kProxy});
  if (config.admin) wanted.push_back({net::Address(*config.admin), Role::kAdmin});
  if (config.metrics) wanted.push_back({net::Address(*config.metrics), Role::kMetrics});
  if (config.routed)
    std::erase_if(wanted, [](const Wanted& one) { return one.role != Role::kAdmin; });
  return wanted;
}

const char* key_of(Role role) {
  return role == Role::kProxy ? "listen" : role == Role::kAdmin ? "admin" : "metrics";
}

std::string advice(const net::Address& address, Role role, int error) {
  if (error == EADDRINUSE && role == Role::kProxy && address.port() == 6443) {
    return "A kube-apiserver on this host listens on 6443 too. Give kubefront another port, as "
           "with --listen 0.0.0.0:8443 or `listen: 0.0.0.0:8443`, and use that port in "
           "controlPlaneEndpoint";
  }
  if (error == EADDRINUSE) {
    return fmt::format(
        "Another program, such as a kube-apiserver or a second kubefront, has that port (see ss "
        "-ltnp). Stop it, or set `{}` to a free port",
        key_of(role));
  }
  if (error == EACCES) return "Use a port above 1023, or grant CAP_NET_BIND_SERVICE";
  return fmt::format("Set `{}` to an address of this host, or to 0.0.0.0", key_of(role));
}

}  // namespace

struct Listeners::Port final : net::Listener::Handler {
  Port(Listeners& ports, Descriptor socket, const Wanted& wanted)
      : owner(ports),
        address(wanted.address),
        role(wanted.role),
        listener(ports.loop_, std::move(socket), *this) {}

  void on_accepted(Descriptor socket, const net::Address& peer) override {
    owner.handler_.on_accepted(role, std::move(socket), peer);
  }
  bool is_making_room() override { return role == Role::kProxy && owner.handler_.is_making_room(); }
  void on_out_of_descriptors() override { owner.handler_.on_out_of_descriptors(); }
  bool is(const Wanted& wanted) const { return address.to_string() == wanted.address.to_string(); }

  Listeners& owner;
  net::Address address;
  Role role;
  net::Listener listener;
};

Listeners::Listeners(net::Loop& loop, Handler& handler, std::vector<Descriptor> inherited)
    : loop_(loop), handler_(handler), inherited_(std::move(inherited)) {}

Listeners::~Listeners() = default;

void Listeners::prepare(const config::Config& config) {
  std::vector<std::unique_ptr<Port>> opened;
  for (const Wanted& wanted : wanted_by(config)) {
    if (std::none_of(ports_.begin(), ports_.end(),
                     [&](const auto& port) { return port->is(wanted); })) {
      opened.push_back(
          std::make_unique<Port>(*this, open(config, wanted.address, wanted.role), wanted));
    }
  }
  prepared_ = std::move(opened);
}

Descriptor Listeners::open(const config::Config& config, const net::Address& address, Role role) {
  for (Descriptor& socket : inherited_) {
    if (socket && net::Address::local_of(socket.get()).to_string() == address.to_string()) {
      return std::move(socket);
    }
  }
  // [::] takes IPv4 too, unless IPv4 has a listener of its own.
  const bool ipv6_only =
      std::any_of(config.listen.begin(), config.listen.end(), [&](const auto& other) {
        return other.port == address.port() && !net::Address(other).is_ipv6();
      });
  // As when `listen` goes from 127.0.0.1 to 0.0.0.0: the old socket stays until the new one is up.
  std::vector<int> replaced;
  for (const std::unique_ptr<Port>& port : ports_) {
    if (port->role == role && port->address.port() == address.port())
      replaced.push_back(port->listener.fd());
  }
  for (const Descriptor& socket : inherited_) {
    if (socket && net::Address::local_of(socket.get()).port() == address.port())
      replaced.push_back(socket.get());
  }
  int error = 0;
  Descriptor socket = net::listen_on(address, ipv6_only, replaced, error);
  if (!socket) {
    throw Error(fmt::format("cannot listen on {}: {}. {}.", address.to_string(),
                            net::describe_error(error), advice(address, role, error)));
  }
  return socket;
}

void Listeners::commit(const config::Config& config) {
  const std::vector<Wanted> wanted = wanted_by(config);
  const auto find = [&](const Port& port) {
    return std::find_if(wanted.begin(), wanted.end(),
                        [&](const Wanted& one) { return port.is(one); });
  };
  close_if([&](const Port& port) { return find(port) == wanted.end(); });
  for (std::unique_ptr<Port>& port : prepared_) {
    log::info("listening", {{key_of(port->role), port->address.to_string()}});
    ports_.push_back(std::move(port));
  }
  prepared_.clear();
  inherited_.clear();
  for (const std::unique_ptr<Port>& port : ports_) {
    port->role = find(*port)->role;
    net::tune(port->listener.fd(), config.timeouts.keepalive);
  }
  router_folder_ = config.endpoint ? config.state_dir : "";
  routers_addresses_ = config.routed ? config.listen : std::vector<files::HostPort>();
  keepalive_ = config.timeouts.keepalive;
  if (accepting_) start_accepting();
}

void Listeners::roll_back() {
  prepared_.clear();
}

void Listeners::start_accepting() {
  accepting_ = true;
  for (const std::unique_ptr<Port>& port : ports_) port->listener.start();
  router_folder_.empty() ? close_router_socket() : open_router_socket();
}

// The control socket has just been made in the same folder, so this hardly fails.
void Listeners::open_router_socket() {
  try {
    if (!router_socket_)
      router_socket_ = std::make_unique<RouterSocket>(loop_, router_folder_, handler_);
    router_socket_->set_keepalive(keepalive_);
  } catch (const Error& error) {
    log::error("no router can reach this process", {{"cause", error.what()}});
  }
}

void Listeners::close_router_socket() {
  if (router_socket_) router_socket_->finish();
  router_socket_.reset();
}

void Listeners::hand_over() {
  ports_.clear();
  close_router_socket();
}

void Listeners::close(Role role) {
  close_if([&](const Port& port) { return port.role == role; });
  if (role == Role::kProxy) close_router_socket();
}

template <class Test>
void Listeners::close_if(const Test& test) {
  for (std::unique_ptr<Port>& port : ports_) {
    if (!test(*port)) continue;
    if (accepting_) port->listener.accept_waiting();
    port.reset();
  }
  std::erase(ports_, nullptr);
}

std::vector<int> Listeners::descriptors() const {
  std::vector<int> found;
  found.reserve(ports_.size());
  for (const std::unique_ptr<Port>& port : ports_) found.push_back(port->listener.fd());
  return found;
}

bool Listeners::leads_to_us(const net::Address& address) const {
  if (discovery::is_own_address(routers_addresses_, address.host_port())) return true;
  return std::any_of(ports_.begin(), ports_.end(), [&](const auto& port) {
    return port->role == Role::kProxy && net::leads_to(port->address, address);
  });
}

}  // namespace kubefront::supervisor
