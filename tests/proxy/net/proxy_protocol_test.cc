#include "proxy/net/proxy_protocol.h"

#include <gtest/gtest.h>

namespace kubefront::net {
namespace {

using namespace std::string_literals;
using Result = ProxyHeader::Result;

std::string binary(char command, char protocol, const std::string& rest) {
  return "\r\n\r\n\0\r\nQUIT\n"s + command + protocol + static_cast<char>(rest.size() >> 8) +
         static_cast<char>(rest.size()) + rest;
}

std::string tcp4_block() {
  return "\xC0\0\2\1\xC0\0\2\2\x9C\x40\x19\x2B"s;
}

TEST(ProxyProtocol, WaitsForTheWholeHeaderAndLeavesWhatFollows) {
  const std::string ipv6 = "\x20\x01\x0D\xB8"s + std::string(11, 0) + '\1';
  const std::string mapped = std::string(10, 0) + "\xFF\xFF\xC0\0\2\1"s;
  for (const auto& [bytes, source] : std::initializer_list<std::pair<std::string, const char*>>{
           {"PROXY TCP4 192.0.2.1 192.0.2.2 40000 6443\r\n", "192.0.2.1"},
           {"PROXY TCP6 2001:DB8:0::1 ::1 0 65535\r\n", "2001:db8::1"},
           {"PROXY UNKNOWN\r\n", ""},
           {"PROXY UNKNOWN 192.0.2.1 192.0.2.2 1 2\r\n", ""},
           {binary(0x21, 0x11, tcp4_block()), "192.0.2.1"},
           {binary(0x21, 0x11, tcp4_block() + "\4\1\0"s + std::string(256, 0)), "192.0.2.1"},
           {binary(0x21, 0x21, ipv6 + ipv6 + "abcd"), "2001:db8::1"},
           {binary(0x21, 0x21, mapped + ipv6 + "abcd"), "192.0.2.1"},
           {binary(0x21, 0x31, std::string(216, 0)), ""},
           {binary(0x20, 0x00, ""), ""},
           {binary(0x20, 0x11, tcp4_block()), ""}}) {
    for (size_t length = 0; length < bytes.size(); ++length) {
      ASSERT_EQ(parse_proxy_header(bytes.substr(0, length)).result, Result::kIncomplete) << bytes;
    }
    const ProxyHeader header = parse_proxy_header(bytes + "\x16\3\1\r\n");
    EXPECT_EQ(header.result, Result::kComplete) << bytes;
    EXPECT_EQ(header.length, bytes.size());
    EXPECT_EQ(header.source_ip, source);
  }
}

TEST(ProxyProtocol, TellsWhatTheClientHasDialled) {
  for (const std::string& bytes :
       {"PROXY TCP4 192.0.2.1 192.0.2.2 40000 6443\r\n"s, binary(0x21, 0x11, tcp4_block())}) {
    EXPECT_EQ(parse_proxy_header(bytes).destination.to_string(), "192.0.2.2:6443");
  }
}

TEST(ProxyProtocol, TellsOtherProtocolsFromBrokenHeaders) {
  for (const char* bytes : {"\x16", "PUT", "PROXYX", "proxy ", "\r\nGET"}) {
    EXPECT_EQ(parse_proxy_header(bytes).result, Result::kAbsent) << bytes;
  }
  for (const std::string& bytes :
       {"PROXY \n"s, "PROXY \r\n"s, "PROXY TCP4 1.1.1.1 2.2.2.2 1 2\n"s,
        "PROXY TCP4 1.1.1.1 2.2.2.2 1\r\n"s, "PROXY TCP4 1.1.1.1 2.2.2.2 1 65536\r\n"s,
        "PROXY TCP4 1.1.1.1 2.2.2.2 1 2 3\r\n"s, "PROXY TCP4 ::1 ::1 1 2\r\n"s,
        "PROXY TCP4 1.1.1.1\0x 2.2.2.2 1 2\r\n"s, "PROXY UDP4 1.1.1.1 2.2.2.2 1 2\r\n"s,
        "PROXY UNKNOWN " + std::string(100, 'x'), binary(0x11, 0x11, tcp4_block()),
        binary(0x22, 0x11, tcp4_block()), binary(0x21, 0x41, tcp4_block()),
        binary(0x21, 0x21, tcp4_block()),
        binary(0x21, 0x11, std::string(kMaxProxyHeaderBytes, 0)).substr(0, 16)}) {
    EXPECT_EQ(parse_proxy_header(bytes).result, Result::kInvalid) << bytes;
  }
}

}  // namespace
}  // namespace kubefront::net
