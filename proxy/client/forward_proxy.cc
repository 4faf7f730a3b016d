#include "proxy/client/forward_proxy.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "files/error.h"
#include "files/strings.h"
#include "proxy/client/describe.h"
#include "proxy/kube/url.h"
#include "tls/base64.h"

namespace kubefront::client {
namespace {

using namespace std::string_literals;

// Reads no byte beyond those asked for, since the rest belongs to TLS.
class ProxyDialogue {
 public:
  ProxyDialogue(int socket, TimePoint deadline) : socket_(socket), deadline_(deadline) {}

  // The few bytes always fit a new socket's buffer.
  void say(const std::string& bytes) const {
    if (::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) {
      throw Error("it closed the connection");
    }
  }

  uint8_t next_byte() const {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    pollfd readable{socket_, POLLIN, 0};
    if (left.count() <= 0 || ::poll(&readable, 1, static_cast<int>(left.count())) != 1) {
      throw Error("it did not answer in time");
    }
    uint8_t byte = 0;
    if (::recv(socket_, &byte, 1, 0) != 1) throw Error("it closed the connection");
    return byte;
  }

  void skip(size_t count) const {
    for (; count > 0; --count) next_byte();
  }

 private:
  int socket_;
  TimePoint deadline_;
};

void connect_by_http(const ProxyDialogue& dialogue, const ForwardProxy& proxy,
                     const files::HostPort& target) {
  constexpr size_t kLongestHead = 16384;
  const std::string login = proxy.user.empty()
                                ? ""
                                : fmt::format("Proxy-Authorization: {}\r\n",
                                              basic_authorization(proxy.user, proxy.password));
  dialogue.say(
      fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", target.to_string(), login));
  std::string head;
  while (!head.ends_with("\r\n\r\n") && !head.ends_with("\n\n") && head.size() < kLongestHead) {
    head += static_cast<char>(dialogue.next_byte());
  }
  const std::string status_line = head.substr(0, head.find('\n'));
  if (!status_line.starts_with("HTTP/1.1 200") && !status_line.starts_with("HTTP/1.0 200")) {
    throw Error("it answered " + one_line(status_line));
  }
}

std::string with_length(const std::string& text) {
  if (text.size() > UINT8_MAX) throw Error("SOCKS5 takes no name or password over 255 bytes");
  return static_cast<char>(text.size()) + text;
}

// RFC 1928 and RFC 1929.
void connect_by_socks5(const ProxyDialogue& dialogue, const ForwardProxy& proxy,
                       const files::HostPort& target) {
  constexpr uint8_t kNoLogin = 0;
  constexpr uint8_t kPassword = 2;
  constexpr uint8_t kIpv4 = 1;
  constexpr uint8_t kName = 3;
  constexpr uint8_t kIpv6 = 4;
  dialogue.say(proxy.user.empty() ? "\5\1\0"s : "\5\2\0\2"s);
  if (dialogue.next_byte() != 5) throw Error("it does not speak SOCKS5");
  if (const uint8_t method = dialogue.next_byte(); method == kPassword) {
    dialogue.say("\1" + with_length(proxy.user) + with_length(proxy.password));
    dialogue.skip(1);
    if (dialogue.next_byte() != 0) throw Error("it refused the user and password");
  } else if (method != kNoLogin) {
    throw Error("it wants a login; write socks5://USER:PASSWORD@HOST:PORT");
  }

  std::string request = "\5\1\0"s;
  if (const std::optional<files::IpAddress> ip = files::parse_ip(target.host)) {
    const bool is_ipv6 = target.host.find(':') != std::string::npos;
    request += static_cast<char>(is_ipv6 ? kIpv6 : kIpv4);
    request.append(ip->end() - (is_ipv6 ? 16 : 4), ip->end());
  } else {
    request += static_cast<char>(kName) + with_length(target.host);
  }
  dialogue.say(request + static_cast<char>(target.port >> 8) + static_cast<char>(target.port));
  dialogue.skip(1);
  if (const uint8_t code = dialogue.next_byte(); code != 0) {
    throw Error(fmt::format("it could not connect (SOCKS5 reply {})", code));
  }
  dialogue.skip(1);
  const uint8_t bound = dialogue.next_byte();
  dialogue.skip((bound == kName ? dialogue.next_byte() : bound == kIpv6 ? 16U : 4U) + 2U);
}

}  // namespace

ForwardProxy parse_proxy_url(std::string_view url) {
  const size_t scheme_end = url.find("://");
  const std::string scheme = files::lower_case(url.substr(0, scheme_end));
  const bool is_socks = scheme == "socks5";
  if (scheme_end == url.npos || (!is_socks && scheme != "http")) {
    throw Error("`proxy-url` must start with http:// or socks5://");
  }
  url.remove_prefix(scheme_end + 3);
  ForwardProxy proxy{is_socks ? ForwardProxy::Protocol::kSocks5 : ForwardProxy::Protocol::kHttp};
  if (const size_t at = url.rfind('@'); at != url.npos) {
    std::string_view login = url.substr(0, at);
    proxy.user = kube::Unescaped(kube::take_until(login, ':'), kube::Unescaped::Part::kPath).text();
    proxy.password = kube::Unescaped(login, kube::Unescaped::Part::kPath).text();
    url.remove_prefix(at + 1);
  }
  proxy.address = files::parse_host_port(url.substr(0, url.find('/')), is_socks ? 1080 : 80);
  return proxy;
}

void open_tunnel(int socket, const ForwardProxy& proxy, const files::HostPort& target,
                 TimePoint deadline) {
  const ProxyDialogue dialogue(socket, deadline);
  try {
    proxy.protocol == ForwardProxy::Protocol::kHttp ? connect_by_http(dialogue, proxy, target)
                                                    : connect_by_socks5(dialogue, proxy, target);
  } catch (const Error& error) {
    throw Error(fmt::format("the proxy at {}: {}", proxy.address.to_string(), error.what()));
  }
}

std::string basic_authorization(const std::string& user, const std::string& password) {
  return "Basic " + tls::to_base64(user + ":" + password);
}

}  // namespace kubefront::client
