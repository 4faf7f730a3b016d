#include "proxy/admin/control_socket.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files/error.h"
#include "proxy/admin/runtime_folder.h"
#include "proxy/admin/state_file.h"
#include "proxy/net/socket.h"
#include "proxy/net/unix_socket.h"

namespace kubefront::admin {
namespace {

// It is renamed into place, so an upgrade leaves no moment without a socket.
constexpr std::string_view kUnpublishedSocket = ".control.sock.new";

Error cannot_use(const std::filesystem::path& state_dir, int error) {
  return Error{
      fmt::format("cannot use the state_dir {}: {}; name a folder that this user may write to",
                  state_dir.string(), net::describe_error(error))};
}

// Empty if there is none.
std::filesystem::path prepare_state_dir(const std::filesystem::path& state_dir, bool is_upgrade) {
  if (state_dir.empty()) return {};
  std::error_code ignored;
  create_directories(state_dir.parent_path(), ignored);
  if (mkdir(state_dir.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw cannot_use(state_dir, errno);
  if (access(state_dir.c_str(), W_OK) != 0) throw cannot_use(state_dir, errno);
  if (!is_upgrade && has_control_socket(state_dir)) {
    throw Error(fmt::format("another kubefront uses the state_dir {}; give each its own",
                            state_dir.string()));
  }
  return state_dir;
}

std::filesystem::path prepare_runtime_folder(const config::Config& config,
                                             const std::filesystem::path& inherited) {
  if (owner_of(inherited) == geteuid()) return inherited;
  if (config.state_dir.empty()) return make_runtime_folder(config.file);
  try {
    return config.file.empty() ? "" : make_runtime_folder(config.file);
  } catch (const Error&) {
    return {};  // commands do without the link
  }
}

Descriptor open_control_socket(const std::filesystem::path& folder) {
  std::error_code ignored;
  remove(folder / kUnpublishedSocket, ignored);
  int error = 0;
  Descriptor socket = net::listen_at(folder / kUnpublishedSocket, error);
  if (!socket) throw cannot_use(folder, error);
  return socket;
}

}  // namespace

bool has_control_socket(const std::filesystem::path& folder) {
  int error = 0;
  return net::connect_to(folder / kSocketFile, error) || error == EACCES;
}

ControlSocket::ControlSocket(net::Loop& loop, const config::Config& config,
                             const Predecessor& predecessor, Serve serve)
    : folder_(prepare_state_dir(config.state_dir, predecessor.exists)),
      serve_(std::move(serve)),
      runtime_folder_(prepare_runtime_folder(config, predecessor.runtime_folder)),
      listener_(loop, open_control_socket(folder_.empty() ? runtime_folder_ : folder_), *this) {
  if (folder_.empty()) folder_ = runtime_folder_;
}

ControlSocket::~ControlSocket() {
  if (runtime_folder_.empty()) return;
  int error = 0;
  const Descriptor probe = net::connect_to(runtime_folder_ / kSocketFile, error);
  if (!probe || net::peer_of(probe.get()).pid == getpid()) remove_runtime_folder(runtime_folder_);
}

void ControlSocket::publish() {
  std::error_code error;
  rename(folder_ / kUnpublishedSocket, folder_ / kSocketFile, error);
  if (error) throw cannot_use(folder_, error.value());
  listener_.start();
  if (runtime_folder_.empty() || is_in_runtime_folder()) return;
  create_symlink(folder_ / kSocketFile, runtime_folder_ / kUnpublishedSocket, error);
  rename(runtime_folder_ / kUnpublishedSocket, runtime_folder_ / kSocketFile, error);
}

}  // namespace kubefront::admin
