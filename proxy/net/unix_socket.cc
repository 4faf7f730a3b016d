#include "proxy/net/unix_socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace kubefront::net {
namespace {

// An address holds only 108 bytes, so the folder is named by a descriptor.
Descriptor open_unix_socket(const std::filesystem::path& path, int& error,
                            bool (*use)(int fd, const sockaddr* address)) {
  const Descriptor folder(open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  Descriptor fd(folder ? socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1);
  sockaddr_un address{AF_UNIX};
  fmt::format("/proc/self/fd/{}/{}", folder.get(), path.filename().native())
      .copy(address.sun_path, sizeof address.sun_path - 1);
  if (fd && use(fd.get(), reinterpret_cast<const sockaddr*>(&address))) return fd;
  error = errno;
  return {};
}

}  // namespace

Descriptor listen_at(const std::filesystem::path& path, int& error) {
  return open_unix_socket(path, error, [](int fd, const sockaddr* address) {
    // The file takes the socket's mode, so it is never open to others.
    return fchmod(fd, S_IRUSR | S_IWUSR) == 0 && bind(fd, address, sizeof(sockaddr_un)) == 0 &&
           listen(fd, SOMAXCONN) == 0;
  });
}

Descriptor connect_to(const std::filesystem::path& path, int& error) {
  return open_unix_socket(path, error, [](int fd, const sockaddr* address) {
    return connect(fd, address, sizeof(sockaddr_un)) == 0;
  });
}

ucred peer_of(int fd) {
  ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

}  // namespace kubefront::net
