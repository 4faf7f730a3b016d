#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "files/values.h"

namespace kubefront::router {

// With a PROXY header, and the headers of its records. A hello with a post-quantum key has 2 KB.
inline constexpr size_t kMaxHelloBytes = 32 * size_t{1024};

// What the first bytes of a connection say about where it wants to go.
struct Hello {
  enum class Result : uint8_t { kComplete, kIncomplete, kInvalid };

  Result result = Result::kIncomplete;
  size_t needed = 0;            // if incomplete: fewer bytes than this will say no more
  std::string name;             // in lower case; empty if there is none, or this is not TLS
  files::HostPort destination;  // of a PROXY header, if there is one
};

// Reads a TLS ClientHello (RFC 8446, 4.1.2), behind a PROXY header or not. It judges only what lies
// on the way to the name. The instance reads all of it again.
Hello parse_hello(std::string_view bytes);

}  // namespace kubefront::router
