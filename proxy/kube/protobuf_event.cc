#include <climits>
#include <cstdint>

#include "proxy/kube/watch_event.h"

namespace kubefront::kube {
namespace {

// Field numbers, from apimachinery's generated.proto files.
constexpr uint64_t kEventType = 1;
constexpr uint64_t kEventObject = 2;
constexpr uint64_t kRawExtensionRaw = 1;
constexpr uint64_t kEnvelopeRaw = 2;
constexpr uint64_t kObjectMetadata = 1;
constexpr uint64_t kMetadataResourceVersion = 6;
constexpr uint64_t kMetadataAnnotations = 12;
constexpr uint64_t kMapKey = 1;
constexpr uint64_t kMapValue = 2;
constexpr uint64_t kStatusCode = 6;

constexpr size_t kLengthBytes = 4;
constexpr std::string_view kEnvelopeMagic{"k8s\0", 4};

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kCounted = 2, kFixed32 = 5 };

// Reads fields in the order in which they were written, which is that of their numbers. A field
// that is absent or damaged reads as empty, and so does every one after it.
class Message {
 public:
  explicit Message(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool at_end() const { return at_ == end_; }

  std::string_view take_bytes(uint64_t number) {
    return seek(number << 3 | kCounted) ? take(take_varint()) : std::string_view();
  }

  uint64_t take_integer(uint64_t number) { return seek(number << 3 | kVarint) ? take_varint() : 0; }

 private:
  bool seek(uint64_t wanted_tag) {
    while (!at_end()) {
      const uint64_t tag = take_varint();
      if (tag == wanted_tag) return true;
      switch (tag & 7) {
        case kCounted: take(take_varint()); break;
        case kVarint: take_varint(); break;
        case kFixed64: take(8); break;
        case kFixed32: take(4); break;
        default: at_ = end_;
      }
    }
    return false;
  }

  uint64_t take_varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !at_end(); shift += 7) {
      const auto byte = static_cast<uint8_t>(*at_++);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    at_ = end_;
    return 0;
  }

  std::string_view take(uint64_t length) {
    const char* const start = at_;
    const bool fits = length <= static_cast<uint64_t>(end_ - at_);
    at_ = fits ? at_ + length : end_;
    return {start, fits ? length : 0};
  }

  const char* at_;
  const char* end_;
};

bool ends_initial_events(Message metadata) {
  while (!metadata.at_end()) {
    Message entry(metadata.take_bytes(kMetadataAnnotations));
    if (entry.take_bytes(kMapKey) == kInitialEventsEnd)
      return entry.take_bytes(kMapValue) == "true";
  }
  return false;
}

}  // namespace

// Inlining keeps each Message in registers.
[[gnu::flatten]] WatchEvent read_protobuf_event(std::string_view frame) {
  WatchEvent event{.bytes = frame};
  Message message(frame.substr(kLengthBytes));
  const EventType type = event_type(message.take_bytes(kEventType));
  const std::string_view envelope =
      Message(message.take_bytes(kEventObject)).take_bytes(kRawExtensionRaw);
  if (type == EventType::kUnreadable || !envelope.starts_with(kEnvelopeMagic)) return event;
  Message object(Message(envelope.substr(kEnvelopeMagic.size())).take_bytes(kEnvelopeRaw));

  event.type = type;
  if (type == EventType::kError) {
    const uint64_t code = object.take_integer(kStatusCode);
    event.error_code = code <= INT_MAX ? static_cast<int>(code) : 0;
  } else {
    Message metadata(object.take_bytes(kObjectMetadata));
    event.version = metadata.take_bytes(kMetadataResourceVersion);
    event.ends_initial_events = type == EventType::kBookmark && ends_initial_events(metadata);
  }
  return event;
}

}  // namespace kubefront::kube
