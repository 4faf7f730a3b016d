#pragma once

#include <functional>

#include "proxy/control/state_file.h"
#include "proxy/net/listener.h"

namespace kubefront::control {

// The Unix socket in `state_dir` through which commands reach the process.
class ControlSocket final : private net::Listener::Handler {
 public:
  using Serve = std::function<void(Descriptor)>;

  // Makes the folder if need be. Unless `takes_over`, no other process may be listening there.
  // Throws Error.
  ControlSocket(net::Loop& loop, std::filesystem::path state_dir, bool takes_over, Serve serve);

  // From now on commands come to this process. Throws Error.
  void publish();
  // Takes the connections that have come already.
  void accept_waiting() { listener_.accept_waiting(); }

 private:
  void on_accepted(Descriptor socket, const net::Address& /*peer*/) override {
    serve_(std::move(socket));
  }
  bool is_making_room() override { return false; }

  const std::filesystem::path state_dir_;
  Serve serve_;
  net::Listener listener_;
};

}  // namespace kubefront::control
