#include "proxy/http/h2_fields.h"

#include <fmt/format.h>

namespace kubefront::http {
namespace {

// RFC 7541: literals (6.2.2, 6.2.3), most with a name from the static table (appendix A).
constexpr std::string_view kNewName{"\x00", 1};
constexpr std::string_view kAuthority = "\x01";
constexpr std::string_view kPath = "\x04";
constexpr std::string_view kSchemeHttps = "\x87";
constexpr std::string_view kContentLength = "\x0f\x0d";
constexpr std::string_view kNeverIndexedAuthorization = "\x1f\x08";

void put_string(std::string_view text, std::string& out) {
  constexpr size_t kPrefixMax = 127;
  size_t size = text.size();
  if (size >= kPrefixMax) {
    out.push_back(static_cast<char>(kPrefixMax));
    for (size -= kPrefixMax; size >= 128; size >>= 7) out.push_back(static_cast<char>(size | 128));
  }
  out.push_back(static_cast<char>(size));
  out.append(text);
}

}  // namespace

FrameHeader frame_header(size_t length, uint8_t type, uint8_t flags, uint32_t stream_id) {
  const auto byte = [](size_t value) { return static_cast<char>(value & 0xff); };
  return {byte(length >> 16), byte(length >> 8),     byte(length),          byte(type),
          byte(flags),        byte(stream_id >> 24), byte(stream_id >> 16), byte(stream_id >> 8),
          byte(stream_id)};
}

std::string encode_literals(const Head& head, const Head* more) {
  std::string out;
  out.reserve(head.bytes() + (more != nullptr ? more->bytes() : 0) + 32);
  if (head.status == 0) {
    out.append(kSchemeHttps);
    put_string(head.authority(), out.append(kAuthority));
    put_string(head.target(), out.append(kPath));
  }
  const auto put_field = [&](const Field& field) {
    if (field.known == Name::kAuthorization) {
      out.append(kNeverIndexedAuthorization);
    } else {
      put_string(field.name, out.append(kNewName));
    }
    put_string(field.value, out);
  };
  head.for_each(put_field);
  if (more != nullptr) more->for_each(put_field);
  if (head.content_length && head.status != 204) {
    const fmt::format_int digits(*head.content_length);
    put_string({digits.data(), digits.size()}, out.append(kContentLength));
  }
  return out;
}

}  // namespace kubefront::http
