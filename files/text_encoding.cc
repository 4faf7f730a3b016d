#include <fmt/core.h>

#include <algorithm>

#include "files/error.h"
#include "files/text_file.h"

// iconv would do, but its tables are modules that a minimal container image does not have.
namespace kubefront::files {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  int following = 3;
  if (code < 0x10000) following = code < 0x800 ? 1 : 2;
  text += static_cast<char>((0xFF80U >> following) | (code >> (6 * following)));
  while (following-- > 0) text += static_cast<char>(0x80 | ((code >> (6 * following)) & 0x3F));
}

Error not_text(const std::string& origin) {
  return Error{
      fmt::format("{} is binary or damaged, not text; save it as UTF-8 (a certificate or "
                  "key as PEM)",
                  origin)};
}

// UTF-16 or UTF-32.
std::string from_wide(std::string_view bytes, size_t width, bool big_endian,
                      const std::string& origin) {
  if (bytes.size() % width != 0) throw not_text(origin);
  const auto take_unit = [&] {
    char32_t unit = 0;
    for (size_t i = 0; i < width; ++i) {
      unit = unit << 8 | static_cast<unsigned char>(bytes[big_endian ? i : width - 1 - i]);
    }
    bytes.remove_prefix(width);
    return unit;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t code = take_unit();
    if (code >= 0xD800 && code < 0xE000) {
      const char32_t low = bytes.empty() ? 0 : take_unit();
      if (code >= 0xDC00 || low < 0xDC00 || low >= 0xE000) throw not_text(origin);
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    if (code > 0x10FFFF) throw not_text(origin);
    append_utf8(text, code);
  }
  return text;
}

// Of the UTF-8 character that `bytes` starts with; 0 if there is none.
size_t character_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  size_t length = 4;
  if (lead < 0xF0) length = lead < 0xE0 ? 2 : 3;
  if (bytes.size() < length) return 0;
  const auto continues = [](char c) { return (c & 0xC0) == 0x80; };
  return std::all_of(bytes.begin() + 1, bytes.begin() + length, continues) ? length : 0;
}

// Bytes that are not UTF-8 are read as Latin-1, as an old editor saves an accent in a comment.
std::string from_narrow(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t length = character_length(bytes);
    if (length == 0) append_utf8(text, static_cast<unsigned char>(bytes[0]));
    text += bytes.substr(0, length);
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string to_utf8(std::string_view bytes, const std::string& origin) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return from_wide(bytes, 4, false, origin);
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return from_wide(bytes, 4, true, origin);
  // Without a mark, UTF-16 shows in the zero half of its first character.
  const bool has_unit = bytes.size() >= 2;
  if (bytes.starts_with("\xFF\xFE") || (has_unit && bytes[1] == 0)) {
    return from_wide(bytes, 2, false, origin);
  }
  if (bytes.starts_with("\xFE\xFF") || (has_unit && bytes[0] == 0)) {
    return from_wide(bytes, 2, true, origin);
  }
  return from_narrow(bytes);
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::string& origin) {
  const std::string utf8 = to_utf8(bytes, origin);
  if (utf8.find('\0') != std::string::npos) throw not_text(origin);

  std::string_view rest = utf8;
  if (rest.ends_with('\x1A')) rest.remove_suffix(1);  // from `copy a+b` on Windows
  std::string text;
  text.reserve(rest.size());
  while (!rest.empty()) {
    // Files joined with `cat` have a mark at the start of each part.
    while (rest.starts_with(kUtf8Mark)) rest.remove_prefix(kUtf8Mark.size());
    const size_t end = rest.find_first_of("\r\n");
    text += rest.substr(0, end);
    if (end == std::string_view::npos) break;
    text += '\n';
    rest.remove_prefix(end);
    if (rest.starts_with("\r\r\n")) rest.remove_prefix(1);  // converted to CRLF twice
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  }
  return text;
}

}  // namespace kubefront::files
