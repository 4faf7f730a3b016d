#pragma once

#include <filesystem>
#include <functional>

#include "proxy/config/config.h"
#include "proxy/net/listener.h"

namespace kubefront::admin {

// Whether a process has its control socket there, as far as this user can tell.
bool has_control_socket(const std::filesystem::path& folder);

// The Unix socket through which commands reach the process. It is in the `state_dir`, or else in a
// runtime folder. Its file's mode admits only our own user and root.
//
// With a `state_dir`, the runtime folder has a link to it. So `reload` finds the process by the
// name of its file, whatever an edit has done to that.
class ControlSocket final : private net::Listener::Handler {
 public:
  using Serve = std::function<void(Descriptor)>;

  // What an upgrade's old process has. Its socket is replaced.
  struct Predecessor {
    bool exists = false;
    std::filesystem::path runtime_folder;
  };

  // Makes the folders if need be. Throws Error.
  ControlSocket(net::Loop& loop, const config::Config& config, const Predecessor& predecessor,
                Serve serve);
  // Removes a runtime folder, unless another process has its socket there.
  ~ControlSocket();

  // From now on commands come to this process. Throws Error.
  void publish();
  // Takes the connections that have come already.
  void accept_waiting() { listener_.accept_waiting(); }

  const std::filesystem::path& folder() const { return folder_; }
  // Empty if there is none.
  const std::filesystem::path& runtime_folder() const { return runtime_folder_; }
  bool is_in_runtime_folder() const { return folder_ == runtime_folder_; }
  // Where the processes of this instance find each other.
  const std::filesystem::path& meeting_place() const {
    return runtime_folder_.empty() ? folder_ : runtime_folder_;
  }

 private:
  void on_accepted(Descriptor socket, const net::Address& /*peer*/) override {
    serve_(std::move(socket));
  }
  bool is_making_room() override { return false; }

  std::filesystem::path folder_;
  Serve serve_;
  std::filesystem::path runtime_folder_;
  net::Listener listener_;
};

}  // namespace kubefront::admin
