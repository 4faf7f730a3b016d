#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "files/values.h"

namespace kubefront::net {

struct ProxyHeader {
  enum class Result { kComplete, kIncomplete, kAbsent, kInvalid };

  Result result = Result::kIncomplete;
  size_t length = 0;            // of a complete header; at most kMaxProxyHeaderBytes
  std::string source_ip;        // empty for LOCAL and UNKNOWN, which speak for the sender itself
  files::HostPort destination;  // what the client has dialled; empty for the same two
};

inline constexpr size_t kMaxProxyHeaderBytes = 4096;

// Reads a PROXY protocol header, version 1 or 2, from the first bytes of a connection.
ProxyHeader parse_proxy_header(std::string_view bytes);

// Takes a header off a non-blocking socket, and not a byte more.
class ProxyHeaderReader {
 public:
  // Call again, once the socket is readable, after kIncomplete. Nothing if the peer has left.
  std::optional<ProxyHeader> read(int socket);

 private:
  std::string taken_;
};

}  // namespace kubefront::net
