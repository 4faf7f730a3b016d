#include "proxy/net/address.h"

#include <arpa/inet.h>

#include <array>
#include <cstring>

#include "files/error.h"

namespace kubefront::net {

Address::Address(const files::HostPort& literal) {
  sockaddr_in v4{AF_INET, htons(literal.port)};
  if (inet_pton(AF_INET, literal.host.c_str(), &v4.sin_addr) == 1) {
    std::memcpy(&storage_, &v4, sizeof v4);
  } else if (inet_pton(AF_INET6, literal.host.c_str(), &storage_.sin6_addr) == 1) {
    storage_.sin6_family = AF_INET6;
    storage_.sin6_port = htons(literal.port);
  } else {
    throw Error(literal.host + " is not an IP address; write one such as 127.0.0.1 or [::1]");
  }
}

Address Address::local_of(int fd) {
  Address address;
  socklen_t size = kSize;
  getsockname(fd, address.raw(), &size);
  return address;
}

std::optional<Address> Address::peer_of(int fd) {
  Address address;
  socklen_t size = kSize;
  return getpeername(fd, address.raw(), &size) == 0 ? std::optional(address) : std::nullopt;
}

std::string Address::ip() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (!is_ipv6()) {
    sockaddr_in v4{};
    std::memcpy(&v4, &storage_, sizeof v4);
    inet_ntop(AF_INET, &v4.sin_addr, text.data(), text.size());
  } else if (IN6_IS_ADDR_V4MAPPED(&storage_.sin6_addr)) {
    inet_ntop(AF_INET, &storage_.sin6_addr.s6_addr[12], text.data(), text.size());
  } else {
    inet_ntop(AF_INET6, &storage_.sin6_addr, text.data(), text.size());
  }
  return text.data();
}

std::string Address::to_string() const {
  return files::HostPort{ip(), port()}.to_string();
}

bool Address::is_loopback() const {
  const std::string text = ip();
  return text == "::1" || text.starts_with("127.");
}

}  // namespace kubefront::net
