#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <optional>
#include <string>

#include "files/values.h"

namespace kubefront::net {

// An IPv4 or IPv6 socket address.
class Address {
 public:
  Address() = default;
  // The host must be an IP address. Throws Error.
  explicit Address(const files::HostPort& literal);
  static Address local_of(int fd);
  // Nothing if the connection has been reset.
  static std::optional<Address> peer_of(int fd);

  // An IPv4 peer of an IPv6 socket reads as IPv4.
  std::string ip() const;
  uint16_t port() const { return ntohs(storage_.sin6_port); }
  files::HostPort host_port() const { return {ip(), port()}; }
  std::string to_string() const;
  bool is_ipv6() const { return storage_.sin6_family == AF_INET6; }
  bool is_loopback() const;

  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage_); }
  const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  static constexpr socklen_t kSize = sizeof(sockaddr_in6);

 private:
  sockaddr_in6 storage_{};  // large enough for both, with family and port in the same places
};

}  // namespace kubefront::net
