#pragma once

#include <array>
#include <memory>
#include <vector>

#include "proxy/config/config.h"
#include "proxy/net/listener.h"

namespace kubefront::supervisor {

class RouterSocket;

// The sockets that we listen on. They outlive reloads and binary upgrades, so that no connection
// is refused in between.
class Listeners {
 public:
  enum class Role : uint8_t { kProxy, kAdmin, kMetrics };

  class Handler {
   public:
    virtual void on_accepted(Role role, Descriptor socket, const net::Address& peer) = 0;
    virtual bool is_making_room() = 0;
    virtual void on_out_of_descriptors() = 0;

   protected:
    ~Handler() = default;
  };

  Listeners(net::Loop& loop, Handler& handler, std::vector<Descriptor> inherited);
  ~Listeners();

  // Opens what `config` adds, and closes nothing yet. Throws Error, and then changes nothing.
  void prepare(const config::Config& config);
  // Closes what `config`, the last one prepared, does not name.
  void commit(const config::Config& config);
  // Closes what the last prepare() opened.
  void roll_back();

  void start_accepting();
  // A new process has the same sockets, and accepts what waits on them.
  void hand_over();
  void close(Role role);

  std::vector<int> descriptors() const;
  // A connection to this address would come to our own proxy port.
  bool leads_to_us(const net::Address& address) const;

 private:
  struct Port;

  Descriptor open(const config::Config& config, const net::Address& address, Role role);
  template <class Test>
  void close_if(const Test& test);
  void open_router_socket();
  void close_router_socket();

  net::Loop& loop_;
  Handler& handler_;
  std::vector<Descriptor> inherited_;
  std::vector<std::unique_ptr<Port>> ports_;
  std::vector<std::unique_ptr<Port>> prepared_;
  std::filesystem::path router_folder_;  // empty if no router could find this instance
  std::vector<files::HostPort> routers_addresses_;
  Duration keepalive_{};
  std::unique_ptr<RouterSocket> router_socket_;
  bool accepting_ = false;
};

}  // namespace kubefront::supervisor
