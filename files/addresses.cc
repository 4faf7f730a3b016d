#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "files/error.h"
#include "files/strings.h"
#include "files/values.h"

namespace kubefront::files {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr int kAddressBits = 128;
constexpr int kIpv4Bits = 32;

bool is_ipv6(std::string_view text) {
  return text.find(':') != npos && parse_ip(text);
}

IpAddress masked(IpAddress address, int prefix_bits) {
  for (uint8_t& byte : address) {
    byte &= static_cast<uint8_t>(0xFF00 >> std::clamp(prefix_bits, 0, 8));
    prefix_bits -= 8;
  }
  return address;
}

std::optional<int> parse_number(std::string_view text, int min, int max) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < min || number > max) return {};
  return number;
}

// The helpers below throw the bare cause; parse_host_port adds the rest.

std::string_view without_url_parts(std::string_view text) {
  if (const size_t scheme_end = text.find("://"); scheme_end != npos) {
    const std::string_view scheme = text.substr(0, scheme_end);
    if (scheme != "https" && scheme != "http") throw Error("only https:// may come before it");
    text.remove_prefix(scheme_end + 3);
  }
  while (text.ends_with('/')) text.remove_suffix(1);
  if (text.find_first_of(", ;") != npos) throw Error("give one address, with no space or comma");
  if (text.find_first_of("/?#") != npos) throw Error("it may not have a path");
  return text;
}

std::string canonical_ipv6(std::string_view host) {
  if (!is_ipv6(host)) throw Error(fmt::format("{} is not an IPv6 address", quote(host)));
  return canonical_ip(host);
}

std::string checked_name(std::string_view host) {
  constexpr size_t kMaxNameBytes = 254;
  if (host.empty()) throw Error("the host is missing");
  if (host.find_first_not_of("0123456789.") == npos) {
    if (!parse_ip(host)) throw Error(fmt::format("{} is not an IPv4 address", quote(host)));
  } else if (host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != npos) {
    throw Error("a host name has only ASCII letters, digits, hyphens and dots");
  } else if (host.size() > kMaxNameBytes || host.starts_with('.') || host.starts_with('-') ||
             host.find("..") != npos) {
    throw Error("the host name is malformed");
  }
  return std::string(host);
}

uint16_t parse_port(std::string_view text) {
  const std::optional<int> port = parse_number(text, 1, UINT16_MAX);
  if (!port) throw Error("the port must be a number from 1 to 65535");
  return static_cast<uint16_t>(*port);
}

HostPort split_host_port(std::string_view text, uint16_t default_port) {
  if (text.starts_with('[')) {
    if (text.ends_with(']')) return {canonical_ipv6(text.substr(1, text.size() - 2)), default_port};
    const size_t close = text.find("]:");
    if (close == npos) throw Error("write IPv6 as [ADDRESS]:PORT");
    return {canonical_ipv6(text.substr(1, close - 1)), parse_port(text.substr(close + 2))};
  }
  const size_t colon = text.rfind(':');
  if (colon == npos) return {checked_name(text), default_port};
  const std::string_view host = text.substr(0, colon);
  const std::string_view port = text.substr(colon + 1);
  if (host.find(':') == npos) return {checked_name(host), parse_port(port)};
  // `fd00::1:6443` is a valid address, but hardly the one that was meant.
  if (is_ipv6(host) && (port.ends_with("443") || !is_ipv6(text))) {
    throw Error(
        fmt::format("IPv6 needs brackets to tell it from a port, as in [{}]:{}", host, port));
  }
  return {canonical_ipv6(text), default_port};
}

}  // namespace

std::optional<IpAddress> parse_ip(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != npos) return std::nullopt;
  text.copy(terminated.data(), text.size());
  IpAddress address{};
  if (inet_pton(AF_INET6, terminated.data(), address.data()) == 1) return address;
  address = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
  if (inet_pton(AF_INET, terminated.data(), &address[12]) == 1) return address;
  return std::nullopt;
}

std::string canonical_ip(std::string_view text) {
  const std::optional<IpAddress> address = parse_ip(text);
  if (!address) return {};
  if (text.find(':') == npos) return std::string(text);  // parse_ip takes one spelling of IPv4
  std::array<char, INET6_ADDRSTRLEN> printed{};
  return inet_ntop(AF_INET6, address->data(), printed.data(), printed.size());
}

HostPort HostPort::on_this_host() const {
  return {host == "0.0.0.0" ? "127.0.0.1" : host == "::" ? "::1" : host, port};
}

bool HostPort::is_ip() const {
  return parse_ip(host).has_value();
}

std::string HostPort::to_string() const {
  return host.find(':') == npos ? fmt::format("{}:{}", host, port)
                                : fmt::format("[{}]:{}", host, port);
}

HostPort parse_host_port(std::string_view text, uint16_t default_port) {
  try {
    return split_host_port(without_url_parts(lower_case(trim(text))), default_port);
  } catch (const Error& cause) {
    throw Error(
        fmt::format("{} is not an address such as 10.0.0.1:6443: {}", quote(text), cause.what()));
  }
}

bool Cidr::contains(std::string_view ip) const {
  const std::optional<IpAddress> address = parse_ip(ip);
  return address && masked(*address, prefix_bits) == network;
}

Cidr parse_cidr(std::string_view text) {
  text = trim(text);
  const size_t slash = text.find('/');
  const std::string_view ip = text.substr(0, slash);
  const std::optional<IpAddress> address = parse_ip(ip);
  const int width = is_ipv6(ip) ? kAddressBits : kIpv4Bits;
  const std::optional<int> bits =
      slash == npos ? width : parse_number(text.substr(slash + 1), 0, width);
  if (!address || !bits) {
    throw Error(fmt::format("{} is not an IP address or a network such as 10.0.0.0/24 or fd00::/64",
                            quote(text)));
  }
  const int prefix_bits = kAddressBits - width + *bits;
  return {masked(*address, prefix_bits), prefix_bits};
}

}  // namespace kubefront::files
