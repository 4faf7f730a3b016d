#pragma once

#include <array>
#include <string>
#include <string_view>

#include "proxy/http/head.h"

// A fast path around nghttp2's header compression. nghttp2 hashes, indexes and Huffman-codes every
// field, and keeps a table per connection; for a 900-byte token that is wasted on each request.
// So nghttp2 encodes only :method or :status, and we append the rest to its HEADERS frame as plain
// HPACK literals, which touch no compression state. Nor can one user's fields then be guessed from
// their size on a shared connection.
namespace kubefront::http {

inline constexpr size_t kFrameHeaderSize = 9;
inline constexpr size_t kDefaultFrameSize = 16384;

using FrameHeader = std::array<char, kFrameHeaderSize>;
FrameHeader frame_header(size_t length, uint8_t type, uint8_t flags, uint32_t stream_id);

// Every field of the head but :method or :status, then those of `more`, which may be null.
std::string encode_literals(const Head& head, const Head* more);

// Passes `write` the pieces of `frame`, a whole HEADERS frame, with `literals` added to its
// block, and CONTINUATION frames for what does not fit.
template <class Write>
void write_extended_headers(std::string_view frame, std::string_view literals, const Write& write) {
  constexpr uint8_t kEndHeaders = 0x4;
  constexpr uint8_t kContinuation = 0x9;
  const auto byte = [&](size_t at) -> uint32_t { return static_cast<uint8_t>(frame[at]); };
  const uint32_t stream_id = byte(5) << 24 | byte(6) << 16 | byte(7) << 8 | byte(8);
  auto type = static_cast<uint8_t>(byte(3));
  auto flags = static_cast<uint8_t>(byte(4) & ~uint32_t{kEndHeaders});
  std::string_view start = frame.substr(kFrameHeaderSize);
  do {
    const std::string_view piece = literals.substr(0, kDefaultFrameSize - start.size());
    literals.remove_prefix(piece.size());
    if (literals.empty()) flags |= kEndHeaders;
    const FrameHeader header = frame_header(start.size() + piece.size(), type, flags, stream_id);
    write(std::string_view(header.data(), header.size()));
    write(start);
    write(piece);
    start = {};
    type = kContinuation;
    flags = 0;
  } while (!literals.empty());
}

}  // namespace kubefront::http
