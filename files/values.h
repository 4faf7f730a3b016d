#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Values as people type them. Each parser throws Error with the cause and an example.
namespace kubefront::files {

using IpAddress = std::array<uint8_t, 16>;  // IPv4 is held as ::ffff:a.b.c.d

// These two return nothing, rather than throw, for text that is not an IP address.
std::optional<IpAddress> parse_ip(std::string_view text);
std::string canonical_ip(std::string_view text);  // its usual spelling

struct HostPort {
  std::string host;  // lower case; IPv6 without brackets
  uint16_t port = 0;

  bool is_ip() const;
  // Of a listener: where a client on its own host reaches it.
  HostPort on_this_host() const;
  std::string to_string() const;
  bool operator==(const HostPort&) const = default;
};

// Takes `cp1:6443`, `cp1`, `https://cp1:6443/`, `[::1]:6443` and bare IPv6.
HostPort parse_host_port(std::string_view text, uint16_t default_port = 6443);

// Takes `500ms`, `1m30s`, `8760h` and `30d`.
std::chrono::milliseconds parse_duration(std::string_view text);

// The shortest form that parse_duration reads back.
std::string format_duration(std::chrono::milliseconds duration);

// Takes `5000`, `5,000` and `5_000`.
uint64_t parse_count(std::string_view text);

// Takes `65536`, `64KiB`, `1.5Mi` and `64kB` (which is 64,000).
uint64_t parse_size(std::string_view text);

// Takes true/false, yes/no and on/off, in any case.
bool parse_bool(std::string_view text);

struct Cidr {
  IpAddress network{};  // masked
  int prefix_bits = 0;  // of all 128

  bool contains(std::string_view ip) const;
  auto operator<=>(const Cidr&) const = default;
};

// A bare address is a network of one.
Cidr parse_cidr(std::string_view text);

}  // namespace kubefront::files
