#include "proxy/http/head.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace kubefront::http {
namespace {

constexpr std::array<std::pair<std::string_view, Name>, 19> kKnownNames{{
    {"accept", Name::kAccept},
    {"accept-encoding", Name::kAcceptEncoding},
    {"audit-id", Name::kAuditId},
    {"authorization", Name::kAuthorization},
    {"connection", Name::kConnection},
    {"content-encoding", Name::kContentEncoding},
    {"content-length", Name::kContentLength},
    {"content-type", Name::kContentType},
    {"cookie", Name::kCookie},
    {"expect", Name::kExpect},
    {"host", Name::kHost},
    {"keep-alive", Name::kHopByHop},
    {"proxy-connection", Name::kHopByHop},
    {"retry-after", Name::kRetryAfter},
    {"te", Name::kHopByHop},
    {"trailer", Name::kHopByHop},
    {"transfer-encoding", Name::kTransferEncoding},
    {"upgrade", Name::kUpgrade},
    {"user-agent", Name::kUserAgent},
}};

}  // namespace

Name recognise(std::string_view lower_case_name) {
#pragma GCC unroll 32
  for (const auto& [name, known] : kKnownNames) {
    if (lower_case_name == name) return known;
  }
  return Name::kOther;
}

void Head::add(const Field& field) {
  const Prefix prefix{field.known, static_cast<uint32_t>(field.name.size()),
                      static_cast<uint32_t>(field.value.size())};
  block_.append(reinterpret_cast<const char*>(&prefix), sizeof prefix)
      .append(field.name)
      .append(field.value);
  ++added_;
}

std::string_view Head::get(Name name) const {
  for (size_t at = 0; at < block_.size();) {
    const Field field = read(at);
    if (field.known == name) return field.value;
  }
  return {};
}

void Head::remove(Name name) {
  remove_if([name](const Field& field) { return field.known == name; });
}

void Head::clear() {
  std::string().swap(block_);
  *this = {};
}

Head::Span Head::store(std::string_view value) {
  add({Name::kHidden, {}, value});
  return {static_cast<uint32_t>(block_.size() - value.size()), static_cast<uint32_t>(value.size())};
}

bool is_valid_authority(std::string_view authority) {
  constexpr std::string_view kForbidden = "\"#/<>?@\\^`{|}";
  return std::all_of(authority.begin(), authority.end(), [&](char c) {
    return c > ' ' && c < '\x7f' && kForbidden.find(c) == std::string_view::npos;
  });
}

std::optional<uint64_t> parse_length(std::string_view text) {
  uint64_t length = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, length);
  if (error != std::errc() || stop != end || length > INT64_MAX) return std::nullopt;
  return length;
}

}  // namespace kubefront::http
