#pragma once

#include <string>
#include <string_view>

#include "files/values.h"
#include "proxy/base/clock.h"

namespace kubefront::client {

// A kubeconfig's `proxy-url`.
struct ForwardProxy {
  enum class Protocol { kHttp, kSocks5 };

  Protocol protocol = Protocol::kHttp;
  files::HostPort address;
  std::string user;
  std::string password;
};

// Throws Error, which never quotes the password.
ForwardProxy parse_proxy_url(std::string_view url);

// Has the proxy at the other end of a non-blocking socket connect it to `target`. Throws Error.
void open_tunnel(int socket, const ForwardProxy& proxy, const files::HostPort& target,
                 TimePoint deadline);

// The value of an Authorization or Proxy-Authorization header.
std::string basic_authorization(const std::string& user, const std::string& password);

}  // namespace kubefront::client
