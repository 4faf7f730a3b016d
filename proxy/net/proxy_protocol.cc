#include "proxy/net/proxy_protocol.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <optional>

#include "proxy/net/socket.h"

namespace kubefront::net {
namespace {

using namespace std::string_view_literals;
using Result = ProxyHeader::Result;

constexpr std::string_view kTextSignature = "PROXY ";
constexpr std::string_view kBinarySignature = "\r\n\r\n\0\r\nQUIT\n"sv;

constexpr size_t kIpv4Bytes = 4;
constexpr size_t kIpv6Bytes = 16;

// An IPv4 client of a dual-stack balancer is the same client, so it gets the same text.
std::string format_ip(std::string_view address) {
  constexpr std::string_view kMappedIpv4 = "\0\0\0\0\0\0\0\0\0\0\xFF\xFF"sv;
  if (address.starts_with(kMappedIpv4)) address.remove_prefix(kMappedIpv4.size());
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(address.size() == kIpv4Bytes ? AF_INET : AF_INET6, address.data(), text.data(),
                   text.size());
}

std::optional<std::string> canonical_ip(int family, std::string_view text) {
  std::array<char, kIpv6Bytes> address{};
  if (text.find('\0') != std::string_view::npos ||
      inet_pton(family, std::string(text).c_str(), address.data()) != 1) {
    return std::nullopt;
  }
  return format_ip({address.data(), family == AF_INET ? kIpv4Bytes : kIpv6Bytes});
}

std::optional<uint16_t> parse_port(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  return error == std::errc() && end == text.end() ? std::optional(port) : std::nullopt;
}

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  return word;
}

// "PROXY TCP4 192.0.2.1 192.0.2.2 40000 6443\r\n"
ProxyHeader parse_text(std::string_view bytes) {
  constexpr size_t kLongestLine = 107;
  const size_t newline = bytes.substr(0, kLongestLine).find('\n');
  if (newline == std::string_view::npos) {
    return {bytes.size() < kLongestLine ? Result::kIncomplete : Result::kInvalid};
  }
  if (bytes[newline - 1] != '\r') return {Result::kInvalid};
  std::string_view line = bytes.substr(0, newline - 1).substr(kTextSignature.size());

  const std::string_view protocol = take_word(line);
  if (protocol == "UNKNOWN") return {Result::kComplete, newline + 1};
  if (protocol != "TCP4" && protocol != "TCP6") return {Result::kInvalid};
  const int family = protocol == "TCP4" ? AF_INET : AF_INET6;
  const std::optional<std::string> source = canonical_ip(family, take_word(line));
  const std::optional<std::string> destination = canonical_ip(family, take_word(line));
  const bool has_source_port = parse_port(take_word(line)).has_value();
  const std::optional<uint16_t> port = parse_port(line);
  if (!source || !destination || !has_source_port || !port) return {Result::kInvalid};
  return {Result::kComplete, newline + 1, *source, {*destination, *port}};
}

// The signature, version and command, family and transport, a length, then the two addresses,
// the two ports and extensions, which we skip.
ProxyHeader parse_binary(std::string_view bytes) {
  constexpr size_t kFixedBytes = 16;
  constexpr size_t kPortsBytes = 4;
  constexpr uint8_t kLocal = 0x20;
  constexpr uint8_t kProxy = 0x21;
  constexpr uint8_t kTcp4 = 0x11;
  constexpr uint8_t kTcp6 = 0x21;
  if (bytes.size() < kFixedBytes) return {Result::kIncomplete};
  const auto byte = [bytes](size_t index) { return static_cast<uint8_t>(bytes[index]); };
  const uint8_t command = byte(12);
  const uint8_t protocol = byte(13);
  const size_t length = kFixedBytes + (size_t{byte(14)} << 8 | byte(15));
  if ((command != kLocal && command != kProxy) || length > kMaxProxyHeaderBytes) {
    return {Result::kInvalid};
  }
  if (bytes.size() < length) return {Result::kIncomplete};
  if (command == kLocal) return {Result::kComplete, length};

  if (protocol >> 4 > 3 || (protocol & 0xF) > 2) return {Result::kInvalid};
  // UDP, Unix sockets and "unspecified" are valid, but name no TCP client.
  if (protocol != kTcp4 && protocol != kTcp6) return {Result::kComplete, length};
  const size_t address_bytes = protocol == kTcp4 ? kIpv4Bytes : kIpv6Bytes;
  if (length < kFixedBytes + 2 * address_bytes + kPortsBytes) return {Result::kInvalid};
  const size_t port_at = kFixedBytes + 2 * address_bytes + 2;
  return {Result::kComplete,
          length,
          format_ip(bytes.substr(kFixedBytes, address_bytes)),
          {format_ip(bytes.substr(kFixedBytes + address_bytes, address_bytes)),
           static_cast<uint16_t>(byte(port_at) << 8 | byte(port_at + 1))}};
}

}  // namespace

ProxyHeader parse_proxy_header(std::string_view bytes) {
  if (bytes.starts_with(kTextSignature)) return parse_text(bytes);
  if (bytes.starts_with(kBinarySignature)) return parse_binary(bytes);
  const bool may_become_one =
      kTextSignature.starts_with(bytes) || kBinarySignature.starts_with(bytes);
  return {may_become_one ? Result::kIncomplete : Result::kAbsent};
}

std::optional<ProxyHeader> ProxyHeaderReader::read(int socket) {
  std::array<char, kMaxProxyHeaderBytes> peeked{};
  const ssize_t count = recv(socket, peeked.data(), peeked.size(), MSG_PEEK);
  if (count < 0 && would_block(errno)) return ProxyHeader{};
  if (count <= 0) return std::nullopt;
  const size_t before = taken_.size();
  ProxyHeader header = parse_proxy_header(taken_.append(peeked.data(), static_cast<size_t>(count)));
  if (header.result == Result::kAbsent && before > 0) header.result = Result::kInvalid;
  const size_t length = header.result == Result::kIncomplete ? taken_.size() : header.length;
  if (length > before) recv(socket, &taken_[before], length - before, 0);
  return header;
}

}  // namespace kubefront::net
