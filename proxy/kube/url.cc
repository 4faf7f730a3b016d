#include "proxy/kube/url.h"

#include <charconv>
#include <cstdint>

#include "proxy/base/ascii.h"

namespace kubefront::kube {

Unescaped::Unescaped(std::string_view escaped, Part part) : escaped_(escaped) {
  const auto is_space = [part](char c) { return c == '+' && part == Part::kQuery; };
  if (escaped.find('%') == std::string_view::npos &&
      (part == Part::kPath || escaped.find('+') == std::string_view::npos)) {
    return;
  }
  for (size_t i = 0; i < escaped.size(); ++i) {
    if (escaped[i] != '%') {
      copy_ += is_space(escaped[i]) ? ' ' : escaped[i];
      continue;
    }
    const std::string_view hex = escaped.substr(i + 1, 2);
    uint8_t byte = 0;
    if (hex.size() != 2 || std::from_chars(hex.begin(), hex.end(), byte, 16).ptr != hex.end()) {
      copy_.clear();
      valid_ = false;
      return;
    }
    copy_ += static_cast<char>(byte);
    i += 2;
  }
}

bool has_key(std::string_view pair, std::string_view key) {
  const std::string_view name = take_until(pair, '=');
  // Escapes only make a name longer.
  if (name.size() <= key.size()) return name == key;
  return name.find('%') != std::string_view::npos &&
         Unescaped(name, Unescaped::Part::kQuery).text() == key;
}

std::optional<Unescaped> query_value(std::string_view query, std::string_view key) {
  while (!query.empty()) {
    std::string_view pair = take_until(query, '&');
    if (!has_key(pair, key) || pair.find(';') != std::string_view::npos) continue;
    take_until(pair, '=');
    Unescaped value(pair, Unescaped::Part::kQuery);
    if (value.valid()) return value;
  }
  return std::nullopt;
}

std::optional<bool> query_flag(std::string_view query, std::string_view key) {
  const std::optional<Unescaped> value = query_value(query, key);
  if (!value) return std::nullopt;
  const std::string_view text = value->text();
  // Go folds case by Unicode's rules, under which the long s is an s.
  return text != "0" && !ascii::equal_ignoring_case(text, "false") &&
         !ascii::equal_ignoring_case(text, "fal\u017Fe");
}

std::string query_escape(std::string_view text) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string escaped;
  for (const char c : text) {
    if ((c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
        c == '_' || c == '.') {
      escaped += c;
    } else {
      const auto byte = static_cast<uint8_t>(c);
      escaped += {'%', kHex[byte >> 4], kHex[byte & 0xF]};
    }
  }
  return escaped;
}

}  // namespace kubefront::kube
