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

bool is_listened_to(const std::filesystem::path& folder) {
  int error = 0;
  return static_cast<bool>(net::connect_to(folder / kSocketFile, error));
}

std::filesystem::path prepare_folder(const config::Config& config,
                                     const ControlSocket::Predecessor& predecessor) {
  const std::filesystem::path& state_dir = config.state_dir;
  if (state_dir.empty()) {
    return owner_of(predecessor.runtime_folder) == geteuid() ? predecessor.runtime_folder
                                                             : make_runtime_folder(config.file);
  }
  std::error_code ignored;
  create_directories(state_dir.parent_path(), ignored);
  if (mkdir(state_dir.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw cannot_use(state_dir, errno);
  if (!predecessor.exists && is_listened_to(state_dir)) {
    throw Error(fmt::format("another kubefront uses the state_dir {}; give each its own",
                            state_dir.string()));
  }
  return state_dir;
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

ControlSocket::ControlSocket(net::Loop& loop, const config::Config& config,
                             const Predecessor& predecessor, Serve serve)
    : is_in_runtime_folder_(config.state_dir.empty()),
      folder_(prepare_folder(config, predecessor)),
      serve_(std::move(serve)),
      listener_(loop, open_control_socket(folder_), *this) {}

ControlSocket::~ControlSocket() {
  if (!is_in_runtime_folder_) return;
  int error = 0;
  const Descriptor probe = net::connect_to(folder_ / kSocketFile, error);
  if (!probe || net::peer_of(probe.get()).pid == getpid()) remove_runtime_folder(folder_);
}

void ControlSocket::publish() {
  std::error_code error;
  rename(folder_ / kUnpublishedSocket, folder_ / kSocketFile, error);
  if (error) throw cannot_use(folder_, error.value());
  listener_.start();
}

}  // namespace kubefront::admin
