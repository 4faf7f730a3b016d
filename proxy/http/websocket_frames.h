#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace kubefront::http {

// A close frame from a server, with the code for a normal end.
inline constexpr std::string_view kWebSocketClose = "\x88\x02\x03\xe8";

// Follows the frames that a WebSocket server sends, which are never masked.
class WebSocketFrames {
 public:
  void feed(std::string_view bytes) {
    while (!bytes.empty()) {
      const size_t skipped = head_bytes_ == 0 ? std::min<uint64_t>(length_, bytes.size()) : 0;
      length_ -= skipped;
      if (skipped == 0) read_head(static_cast<uint8_t>(bytes.front()));
      bytes.remove_prefix(std::max<size_t>(skipped, 1));
    }
  }

  // Between two frames, and before any close frame.
  bool may_close() const { return head_bytes_ == 0 && length_ == 0 && !has_closed_; }

 private:
  void read_head(uint8_t byte) {
    constexpr uint8_t kCloseOpcode = 8;
    if (++head_bytes_ == 1) {
      has_closed_ = has_closed_ || (byte & 15) == kCloseOpcode;
      return;
    }
    if (head_bytes_ == 2) head_size_ = byte == 127 ? 10 : byte == 126 ? 4 : 2;
    if (head_bytes_ > 2 || head_size_ == 2) length_ = length_ << 8 | byte;
    if (head_bytes_ == head_size_) head_bytes_ = 0;
  }

  uint64_t length_ = 0;  // of the payload, as far as it is read; then what is left of it
  uint8_t head_bytes_ = 0;
  uint8_t head_size_ = 0;
  bool has_closed_ = false;
};

}  // namespace kubefront::http
