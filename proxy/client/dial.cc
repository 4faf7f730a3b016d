#include "proxy/client/dial.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <system_error>

#include "tls/handles.h"

namespace kubefront::client {
namespace {

using Clock = std::chrono::steady_clock;
using AddressList = tls::Handle<addrinfo, freeaddrinfo>;

constexpr int kStopCheckMilliseconds = 50;
constexpr std::chrono::seconds kLongestConnect{10};

std::string uncapitalized(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  return text;
}

AddressList query(const std::string& host, uint16_t port, int flags, int& error) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list);
  return AddressList(list);
}

// Returns 0 or an errno value.
int await_connection(int socket, Clock::time_point deadline, const std::stop_token& stop) {
  pollfd writable{.fd = socket, .events = POLLOUT};
  while (poll(&writable, 1, kStopCheckMilliseconds) <= 0) {
    if (stop.stop_requested()) return ECANCELED;
    if (Clock::now() >= deadline) return ETIMEDOUT;
  }
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

Dialed dial_one(const std::string& ip, uint16_t port, Clock::time_point deadline,
                const std::stop_token& stop) {
  int error = 0;
  const AddressList address = query(ip, port, AI_NUMERICHOST, error);
  if (!address) return {.problem = uncapitalized(gai_strerror(error))};

  Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || connect(socket.get(), address->ai_addr, address->ai_addrlen) != 0) error = errno;
  if (error == EINPROGRESS) error = await_connection(socket.get(), deadline, stop);
  if (error == 0 && fcntl(socket.get(), F_SETFL, 0) != 0) error = errno;
  if (error != 0) return {.problem = uncapitalized(std::generic_category().message(error))};
  return {.socket = std::move(socket)};
}

}  // namespace

std::string canonical_ip(const std::string& host) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  in6_addr bytes{};
  if (host.find('\0') != std::string::npos) return {};
  for (const int family : {AF_INET, AF_INET6}) {
    if (inet_pton(family, host.c_str(), &bytes) == 1) {
      return inet_ntop(family, &bytes, text.data(), text.size());
    }
  }
  return {};
}

Lookup look_up(const std::string& host) {
  if (std::string ip = canonical_ip(host); !ip.empty()) return {.addresses = {std::move(ip)}};

  int error = 0;
  const AddressList list = query(host, 0, AI_ADDRCONFIG, error);
  if (!list) return {.problem = uncapitalized(gai_strerror(error))};

  std::vector<std::string> addresses;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> ip{};
    const bool printed = getnameinfo(entry->ai_addr, entry->ai_addrlen, ip.data(), ip.size(),
                                     nullptr, 0, NI_NUMERICHOST) == 0;
    if (printed && std::ranges::count(addresses, ip.data()) == 0) addresses.emplace_back(ip.data());
  }
  return {.addresses = std::move(addresses)};
}

Dialed dial(const std::vector<std::string>& addresses, uint16_t port, Clock::time_point deadline,
            const std::stop_token& stop) {
  Dialed result{.problem = "no address"};
  auto remaining = std::ssize(addresses);
  for (const std::string& ip : addresses) {
    // An address that drops packets must leave time for the others.
    const auto now = Clock::now();
    const auto share = std::min<Clock::duration>((deadline - now) / remaining--, kLongestConnect);
    result = dial_one(ip, port, now + share, stop);
    if (result.socket) break;
  }
  return result;
}

}  // namespace kubefront::client
