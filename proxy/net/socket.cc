#include "proxy/net/socket.h"

#include <netinet/tcp.h>

#include <unistd.h>
#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <system_error>

namespace kubefront::net {
namespace {

void set_option(int fd, int level, int name, int value) {
  setsockopt(fd, level, name, &value, sizeof value);
}

Descriptor open_socket(const Address& address) {
  return Descriptor(
      socket(address.raw()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

}  // namespace

Descriptor listen_on(const Address& address, bool ipv6_only, const std::vector<int>& beside,
                     int& error) {
  constexpr int kBacklog = 65535;  // the kernel caps it at net.core.somaxconn
  Descriptor fd = open_socket(address);
  if (!fd) {
    error = errno;
    return fd;
  }
  set_option(fd.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.is_ipv6()) set_option(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, ipv6_only ? 1 : 0);
  // Only for the moment: a second process must still find the port taken.
  const auto share_port = [&](int shared) {
    for (const int other : beside) set_option(other, SOL_SOCKET, SO_REUSEPORT, shared);
    if (!beside.empty()) set_option(fd.get(), SOL_SOCKET, SO_REUSEPORT, shared);
  };
  share_port(1);
  const bool listens =
      bind(fd.get(), address.raw(), Address::kSize) == 0 && listen(fd.get(), kBacklog) == 0;
  error = errno;
  share_port(0);
  return listens ? std::move(fd) : Descriptor();
}

Descriptor start_connect(const Address& address, int& error) {
  Descriptor fd = open_socket(address);
  if (fd && (connect(fd.get(), address.raw(), Address::kSize) == 0 || errno == EINPROGRESS)) {
    return fd;
  }
  error = errno;
  return {};
}

int connect_result(int fd) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

static bool is_on_this_host(const Address& address) {
  // Connecting a datagram socket sends nothing, and picks this address only if it is ours.
  const Descriptor probe(socket(address.raw()->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return address.is_loopback() || (connect(probe.get(), address.raw(), Address::kSize) == 0 &&
                                   Address::local_of(probe.get()).ip() == address.ip());
}

std::string local_ip_towards(const Address& remote) {
  // This sends nothing.
  const Descriptor probe(
      socket(remote.is_ipv6() ? AF_INET6 : AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return connect(probe.get(), remote.raw(), Address::kSize) == 0
             ? Address::local_of(probe.get()).ip()
             : "";
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

bool leads_to(const Address& listener, const Address& address) {
  if (listener.port() != address.port()) return false;
  const std::string ip = listener.ip();
  const bool wildcard = ip == "::" || (ip == "0.0.0.0" && !address.is_ipv6());
  return ip == address.ip() || (wildcard && is_on_this_host(address));
}

void tune(int fd, Duration keepalive) {
  constexpr int kProbes = 3;
  const int seconds = static_cast<int>(
      std::clamp<int64_t>(std::chrono::ceil<std::chrono::seconds>(keepalive).count(), 1, 32767));
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, std::max(1, seconds / kProbes));
  set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, kProbes);
}

bool peer_vanished(int fd, Duration silence) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) return false;
  const bool unanswered = info.tcpi_retransmits >= 2 || info.tcpi_probes >= 2;
  return unanswered && std::chrono::milliseconds(info.tcpi_last_ack_recv) > silence;
}

void abort_on_close(int fd) {
  const linger none{1, 0};
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

bool would_block(int error) {
  return error == EAGAIN || error == EINTR;
}

bool out_of_descriptors(int error) {
  return error == EMFILE || error == ENFILE;
}

std::string describe_error(int error) {
  return std::generic_category().message(error);
}

}  // namespace kubefront::net
