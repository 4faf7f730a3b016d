#pragma once

#include <fmt/format.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "proxy/base/descriptor.h"
#include "tests/fuzz/exchange/step.h"
#include "tests/fuzz/fuzz.h"

namespace kubefront::script {

using Fields = std::vector<std::pair<std::string, std::string>>;

inline std::string big_endian(size_t value, size_t bytes = 4) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

inline uint32_t from_big_endian(std::string_view bytes) {
  uint32_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

struct Frame {
  uint8_t type;
  uint8_t flags;
  uint32_t stream;
  std::string payload;
};

// The script's end of a socket pair. It frames by hand, so that it can also break the rules.
class Peer {
 public:
  static constexpr size_t kMaxFrame = 16384;

  explicit Peer(bool http2) : http2_(http2) {}
  virtual ~Peer() = default;

  // Returns the proxy's end, whose buffer is small enough for a stall to be felt.
  Descriptor open() {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0,
            "descriptors last");
    const int bytes = 16384;
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
    socket_ = Descriptor(ends[0]);
    return Descriptor(ends[1]);
  }
  void close() { socket_.close(); }
  void half_close() { shutdown(socket_.get(), SHUT_WR); }
  bool is_open() const { return static_cast<bool>(socket_); }
  bool speaks_http2() const { return http2_; }

  void toggle_stall() {
    stalled_ = !stalled_;
    has_stalled_ = true;
  }

  // Sends and receives what it can. False if no byte moved.
  bool pump() {
    if (!is_open()) return false;
    const ssize_t sent =
        output_.empty() ? 0 : ::send(socket_.get(), output_.data(), output_.size(), MSG_NOSIGNAL);
    if (sent > 0) output_.erase(0, static_cast<size_t>(sent));
    if (stalled_) return sent > 0;
    static std::array<char, 65536> block;
    const ssize_t count = recv(socket_.get(), block.data(), block.size(), 0);
    if (count < 0 && errno == EAGAIN) return sent > 0;
    if (count <= 0) {
      close();
    } else {
      input_.append(block.data(), static_cast<size_t>(count));
      on_input();
    }
    return true;
  }

  // As they are, but that `|` ends a line of HTTP/1.1.
  void send_raw(std::string_view bytes) {
    broke_rules_ = true;
    for (const char byte : bytes) output_ += byte == '|' && !http2_ ? "\r\n" : std::string(1, byte);
  }
  // Any type, flags and payload, under a correct length.
  void send_any_frame(uint32_t stream, Step& step) {
    broke_rules_ = true;
    const auto type = static_cast<uint8_t>(step.below(11));
    const auto flags = static_cast<uint8_t>(step.below(64));
    const std::array streams{stream, 0U, stream + 1, stream + 2};
    const uint32_t id = step.one_of(streams);
    send_frame(type, flags, id, step.rest());
  }
  void send_setting(uint16_t setting, uint32_t value) {
    if (http2_) send_frame(NGHTTP2_SETTINGS, 0, 0, big_endian(setting, 2) + big_endian(value));
  }
  void send_reset(uint32_t stream, uint32_t code) {
    http2_ ? send_frame(NGHTTP2_RST_STREAM, 0, stream, big_endian(code)) : close();
  }

  bool broke_rules() const { return broke_rules_; }
  // What it has read may have been sent long before.
  bool has_stalled() const { return has_stalled_; }

 protected:
  // Consumes what it can of input_.
  virtual void on_input() = 0;

  void send(std::string_view bytes) { output_ += bytes; }
  void send_frame(uint8_t type, uint8_t flags, uint32_t stream, std::string_view payload = {}) {
    send(big_endian(payload.size(), 3) + big_endian(type, 1) + big_endian(flags, 1) +
         big_endian(stream));
    send(payload);
  }

  // `start_line` stands in for the pseudo-fields on HTTP/1.1.
  void send_head(uint32_t stream, std::string_view start_line, const Fields& fields, bool end) {
    if (!http2_) {
      send(fmt::format("{}\r\n", start_line));
      for (const auto& [name, value] : fields) {
        if (!name.starts_with(':')) output_.append(name).append(": ").append(value).append("\r\n");
      }
      return send("\r\n");
    }
    std::string block;
    for (const auto& [name, value] : fields) {
      append_literal(name, block += '\0');
      append_literal(value, block);
    }
    for (size_t at = 0; at < block.size(); at += kMaxFrame) {
      const int flags = (at == 0 && end ? NGHTTP2_FLAG_END_STREAM : 0) |
                        (at + kMaxFrame >= block.size() ? NGHTTP2_FLAG_END_HEADERS : 0);
      send_frame(at == 0 ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION, static_cast<uint8_t>(flags),
                 stream, std::string_view{block}.substr(at, kMaxFrame));
    }
  }

  // In chunks on HTTP/1.1. It ignores the proxy's windows.
  void send_body(uint32_t stream, std::string_view bytes, bool end) {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kMaxFrame))) {
      const std::string_view piece = bytes.substr(0, kMaxFrame);
      http2_ ? send_frame(NGHTTP2_DATA, 0, stream, piece)
             : send(fmt::format("{:x}\r\n{}\r\n", piece.size(), piece));
    }
    if (end) http2_ ? send_frame(NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, stream) : send("0\r\n\r\n");
  }

  // Also acknowledges the frame, and gives back the window that it took.
  std::optional<Frame> read_frame() {
    if (input_.size() < 9) return std::nullopt;
    const std::string_view bytes = input_;
    const size_t length = from_big_endian(bytes.substr(0, 3));
    if (bytes.size() < 9 + length) return std::nullopt;
    Frame frame{static_cast<uint8_t>(bytes[3]), static_cast<uint8_t>(bytes[4]),
                from_big_endian(bytes.substr(5, 4)), std::string(bytes.substr(9, length))};
    input_.erase(0, 9 + length);
    if ((frame.type == NGHTTP2_SETTINGS || frame.type == NGHTTP2_PING) && frame.flags == 0) {
      send_frame(frame.type, NGHTTP2_FLAG_ACK, 0, frame.type == NGHTTP2_PING ? frame.payload : "");
    } else if (frame.type == NGHTTP2_DATA && length > 0) {
      for (const uint32_t stream : {0U, frame.stream}) {
        send_frame(NGHTTP2_WINDOW_UPDATE, 0, stream, big_endian(length));
      }
    }
    return frame;
  }

  std::string input_;

 private:
  static void append_literal(std::string_view text, std::string& block) {
    size_t size = text.size();
    if (size >= 127) {
      block += '\x7f';
      for (size -= 127; size >= 128; size >>= 7) block += static_cast<char>(size | 128);
    }
    block.append(1, static_cast<char>(size)).append(text);
  }

  Descriptor socket_;
  std::string output_;
  bool http2_;
  bool stalled_ = false;
  bool has_stalled_ = false;
  bool broke_rules_ = false;
};

}  // namespace kubefront::script
