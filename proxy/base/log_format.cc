#include "proxy/base/log_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

namespace kubefront::log {
namespace {

struct Character {
  uint32_t code = 0;
  size_t bytes = 0;  // zero where the text is not UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC2 || lead > 0xF4) return {};
  size_t bytes = 2;
  if (lead >= 0xE0) bytes = lead >= 0xF0 ? 4 : 3;
  if (text.size() < bytes) return {};
  uint32_t code = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((static_cast<uint8_t>(next) & 0xC0U) != 0x80) return {};
    code = code << 6U | (static_cast<uint8_t>(next) & 0x3FU);
  }
  constexpr std::array<uint32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kSmallest[bytes] || code > 0x10FFFF || surrogate) return {};
  return {code, bytes};
}

// Controls, line separators, and the marks that reorder text.
bool is_unprintable(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

enum class Escaping { kBare, kQuotedText, kJson };

void append_escaped(std::string& out, std::string_view text, Escaping escaping) {
  while (!text.empty()) {
    const auto [code, bytes] = first_character(text);
    if (bytes == 0) {
      out += escaping == Escaping::kJson ? "\\ufffd"
                                         : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    } else if (code == '\n') {
      out += "\\n";
    } else if (is_unprintable(code)) {
      out += fmt::format("\\u{:04x}", code);
    } else {
      if (escaping != Escaping::kBare && (code == '"' || code == '\\')) out += '\\';
      out += text.substr(0, bytes);
    }
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
}

bool needs_quotes(std::string_view value) {
  return value.empty() || std::any_of(value.begin(), value.end(), [](unsigned char c) {
           return c <= ' ' || c >= 0x7F || c == '"' || c == '\\' || c == '=';
         });
}

std::string timestamp(std::chrono::system_clock::time_point time) {
  const auto millis = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  const time_t seconds = std::chrono::floor<std::chrono::seconds>(millis).count();
  tm utc{};
  gmtime_r(&seconds, &utc);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, millis.count() % 1000);
}

}  // namespace

Line::Line(Format format, std::chrono::system_clock::time_point time, Level level,
           std::string_view message)
    : format_(format) {
  constexpr std::array<std::string_view, 4> kLevels{"debug", "info", "warning", "error"};
  const std::string_view level_name = kLevels[static_cast<size_t>(level)];
  if (format == Format::kJson) {
    text_ = fmt::format(R"({{"time":"{}","level":"{}")", timestamp(time), level_name);
    add({{"message", message}});
  } else {
    text_ = fmt::format("{} {:7} ", timestamp(time), level_name);
    append_escaped(text_, message, Escaping::kBare);
  }
}

Line& Line::add(Fields fields) {
  const bool json = format_ == Format::kJson;
  for (const auto& [key, value] : fields) {
    text_.append(json ? ",\"" : " ").append(key).append(json ? "\":" : "=");
    const std::string_view kept = value.substr(0, kMaxValueBytes);
    const bool quoted = json || needs_quotes(kept);
    if (quoted) text_ += '"';
    append_escaped(text_, kept, json ? Escaping::kJson : Escaping::kQuotedText);
    if (kept.size() < value.size()) text_ += "...";
    if (quoted) text_ += '"';
  }
  return *this;
}

std::string Line::finish() {
  text_ += format_ == Format::kJson ? "}\n" : "\n";
  return std::move(text_);
}

std::string printable(std::string_view text) {
  std::string out;
  append_escaped(out, text, Escaping::kBare);
  return out;
}

}  // namespace kubefront::log
