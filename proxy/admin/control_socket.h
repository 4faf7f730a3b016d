#pragma once

#include <filesystem>
#include <functional>

#include "proxy/config/config.h"
#include "proxy/net/listener.h"

namespace kubefront::admin {

// The Unix socket through which commands reach the process. It is in the `state_dir`, or else in a
// runtime folder. Its file's mode admits only our own user and root.
class ControlSocket final : private net::Listener::Handler {
 public:
  using Serve = std::function<void(Descriptor)>;

  // What an upgrade's old process has. Its socket is replaced.
  struct Predecessor {
    bool exists = false;
    std::filesystem::path runtime_folder;
  };

  // Makes the folder if need be. Throws Error.
  ControlSocket(net::Loop& loop, const config::Config& config, const Predecessor& predecessor,
                Serve serve);
  // Removes a runtime folder, unless another process has its socket there.
  ~ControlSocket();

  // From now on commands come to this process. Throws Error.
  void publish();
  // Takes the connections that have come already.
  void accept_waiting() { listener_.accept_waiting(); }

  const std::filesystem::path& folder() const { return folder_; }
  bool is_in_runtime_folder() const { return is_in_runtime_folder_; }

 private:
  void on_accepted(Descriptor socket, const net::Address& /*peer*/) override {
    serve_(std::move(socket));
  }
  bool is_making_room() override { return false; }

  const bool is_in_runtime_folder_;
  const std::filesystem::path folder_;
  Serve serve_;
  net::Listener listener_;
};

}  // namespace kubefront::admin
