#include "proxy/control/control_socket.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "files/error.h"
#include "proxy/net/socket.h"
#include "proxy/net/unix_socket.h"

namespace kubefront::control {
namespace {

// It is renamed into place, so an upgrade leaves no moment without a socket.
constexpr std::string_view kUnpublishedSocket = ".control.sock.new";

Error cannot_use(const std::filesystem::path& state_dir, int error) {
  return Error{
      fmt::format("cannot use the state_dir {}: {}; name a folder that this user may write to",
                  state_dir.string(), net::describe_error(error))};
}

Descriptor open_control_socket(const std::filesystem::path& state_dir, bool takes_over) {
  std::error_code ignored;
  create_directories(state_dir.parent_path(), ignored);
  if (mkdir(state_dir.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw cannot_use(state_dir, errno);
  int error = 0;
  if (!takes_over && net::connect_to(state_dir / kSocketFile, error)) {
    throw Error(fmt::format("another kubefront uses the state_dir {}; give each its own",
                            state_dir.string()));
  }
  remove(state_dir / kUnpublishedSocket, ignored);
  Descriptor socket = net::listen_at(state_dir / kUnpublishedSocket, error);
  if (!socket) throw cannot_use(state_dir, error);
  return socket;
}

}  // namespace

ControlSocket::ControlSocket(net::Loop& loop, std::filesystem::path state_dir, bool takes_over,
                             Serve serve)
    : state_dir_(std::move(state_dir)),
      serve_(std::move(serve)),
      listener_(loop, open_control_socket(state_dir_, takes_over), *this) {}

void ControlSocket::publish() {
  std::error_code error;
  rename(state_dir_ / kUnpublishedSocket, state_dir_ / kSocketFile, error);
  if (error) throw cannot_use(state_dir_, error.value());
  listener_.start();
}

}  // namespace kubefront::control
