#pragma once

#include <filesystem>

#include "proxy/base/owner_set.h"
#include "proxy/supervisor/listeners.h"

namespace kubefront::supervisor {

// Where the router hands this instance its clients. Whoever hands a socket over chooses the address
// that it seems to come from. So only root, our own user and the router's user may do so, and they
// can do nothing else here but read the metrics.
class RouterSocket final : private net::Listener::Handler {
 public:
  // Replaces an old process's socket, with no moment between the two. Throws Error.
  RouterSocket(net::Loop& loop, const std::filesystem::path& state_dir,
               Listeners::Handler& handler);
  ~RouterSocket();

  void set_keepalive(Duration keepalive) { keepalive_ = keepalive; }
  // Takes the clients that are on their way. The router keeps any further ones.
  void finish();

 private:
  class Link;

  void on_accepted(Descriptor socket, const net::Address& peer) override;
  bool is_making_room() override { return false; }
  // False if the link has no more for now, or is gone.
  bool take_one(Link& link);
  void serve(Descriptor client);

  net::Loop& loop_;
  Listeners::Handler& handler_;
  Duration keepalive_{};
  OwnerSet<Link> links_;
  net::Listener listener_;
};

}  // namespace kubefront::supervisor
