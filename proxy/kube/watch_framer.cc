#include "proxy/kube/watch_framer.h"

#include <algorithm>

#include "proxy/kube/media_type.h"
#include "proxy/kube/watch_event.h"

namespace kubefront::kube {
namespace {

constexpr uint8_t kFrameLengthBytes = 4;

}  // namespace

std::optional<WatchEncoding> watch_encoding(std::string_view content_type) {
  const MediaType type(content_type);
  if (type.is_json()) return WatchEncoding::kJson;
  if (type.is_protobuf() && type.parameter("stream") == "watch") return WatchEncoding::kProtobuf;
  if (type.is_cbor()) return WatchEncoding::kCbor;
  return std::nullopt;
}

WatchFramer::WatchFramer(WatchEncoding encoding, size_t max_event_bytes)
    : max_event_bytes_(static_cast<uint32_t>(std::min<size_t>(max_event_bytes, UINT32_MAX))),
      encoding_(encoding) {}

bool WatchFramer::feed(std::string_view bytes, Sink& sink) {
  while (!bytes.empty()) {
    const auto [length, last] = cut(bytes);
    if (!pass(bytes.substr(0, length), last, sink)) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

WatchFramer::Cut WatchFramer::cut(std::string_view bytes) {
  if (encoding_ == WatchEncoding::kJson) return cut_line(bytes);
  if (encoding_ == WatchEncoding::kProtobuf) return cut_counted(bytes);
  const size_t length = cbor_.scan(bytes);
  // With no end to wait for, each piece passes unread.
  oversized_ = oversized_ || cbor_.is_lost();
  return {length, cbor_.is_at_end() || cbor_.is_lost()};
}

void WatchFramer::spill(Sink& sink) {
  if (held_.empty()) return;
  std::string start;
  start.swap(held_);
  oversized_ = true;
  sink.on_oversized(start, false);
}

void WatchFramer::reset() {
  std::string().swap(held_);
  remaining_ = length_bytes_ = 0;
  cbor_ = {};
  oversized_ = false;
}

// JSON escapes every newline within a string, and the apiserver never indents a watch event.
WatchFramer::Cut WatchFramer::cut_line(std::string_view bytes) {
  const size_t newline = bytes.find('\n');
  return newline == std::string_view::npos ? Cut{bytes.size(), false} : Cut{newline + 1, true};
}

WatchFramer::Cut WatchFramer::cut_counted(std::string_view bytes) {
  size_t used = 0;
  for (; length_bytes_ < kFrameLengthBytes; ++length_bytes_) {
    if (used == bytes.size()) return {used, false};
    remaining_ = remaining_ << 8 | static_cast<uint8_t>(bytes[used++]);
  }
  const size_t body = std::min<size_t>(remaining_, bytes.size() - used);
  remaining_ -= static_cast<uint32_t>(body);
  if (remaining_ == 0) length_bytes_ = 0;
  return {used + body, remaining_ == 0};
}

bool WatchFramer::pass(std::string_view piece, bool last, Sink& sink) {
  const bool oversized = oversized_ || held_.size() + piece.size() > max_event_bytes_;
  if (!oversized && !last) {
    held_ += piece;
    return true;
  }
  // Taking the string along frees its memory on return; clear() would keep it.
  std::string start;
  if (!held_.empty()) start.swap(held_);
  if (oversized) {
    oversized_ = !last;
    return (start.empty() || sink.on_oversized(start, false)) && sink.on_oversized(piece, last);
  }
  const std::string_view frame = start.empty() ? piece : start.append(piece);
  return sink.on_event(encoding_ == WatchEncoding::kJson       ? read_json_event(frame)
                       : encoding_ == WatchEncoding::kProtobuf ? read_protobuf_event(frame)
                                                               : read_cbor_event(frame));
}

}  // namespace kubefront::kube
