#include <climits>
#include <cstdint>
#include <optional>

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

struct Field {
  uint64_t varint = 0;
  std::string_view bytes;
};

bool take_varint(std::string_view& message, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !message.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(message.front());
    message.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

// Consumes `message` up to and including the next field with this number.
std::optional<Field> take_field(std::string_view& message, uint64_t number) {
  for (uint64_t tag = 0; take_varint(message, tag);) {
    Field field;
    uint64_t length = 0;
    switch (tag & 7) {
      case kVarint:
        if (!take_varint(message, field.varint)) return std::nullopt;
        break;
      case kCounted:
        if (!take_varint(message, length)) return std::nullopt;
        break;
      case kFixed64: length = 8; break;
      case kFixed32: length = 4; break;
      default: return std::nullopt;
    }
    if (length > message.size()) return std::nullopt;
    if ((tag & 7) == kCounted) field.bytes = message.substr(0, length);
    message.remove_prefix(length);
    if (tag >> 3 == number) return field;
  }
  return std::nullopt;
}

std::string_view bytes_of(std::string_view message, uint64_t number) {
  return take_field(message, number).value_or(Field{}).bytes;
}

bool ends_initial_events(std::string_view metadata) {
  while (const std::optional<Field> entry = take_field(metadata, kMetadataAnnotations)) {
    if (bytes_of(entry->bytes, kMapKey) == kInitialEventsEnd) {
      return bytes_of(entry->bytes, kMapValue) == "true";
    }
  }
  return false;
}

}  // namespace

WatchEvent read_protobuf_event(std::string_view frame) {
  WatchEvent event{.bytes = frame};
  const std::string_view message = frame.substr(kLengthBytes);
  const std::string_view envelope = bytes_of(bytes_of(message, kEventObject), kRawExtensionRaw);
  if (!envelope.starts_with(kEnvelopeMagic)) return event;
  std::string_view object = bytes_of(envelope.substr(kEnvelopeMagic.size()), kEnvelopeRaw);

  event.type = event_type(bytes_of(message, kEventType));
  if (event.type == EventType::kError) {
    const uint64_t code = take_field(object, kStatusCode).value_or(Field{}).varint;
    event.error_code = code <= INT_MAX ? static_cast<int>(code) : 0;
  } else if (event.type != EventType::kUnreadable) {
    const std::string_view metadata = bytes_of(object, kObjectMetadata);
    event.version = bytes_of(metadata, kMetadataResourceVersion);
    event.ends_initial_events = event.type == EventType::kBookmark && ends_initial_events(metadata);
  }
  return event;
}

}  // namespace kubefront::kube
