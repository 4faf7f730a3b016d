#include "files/strings.h"

#include <fmt/core.h>

#include <algorithm>

namespace kubefront::files {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string quote(std::string_view text) {
  constexpr size_t kMaxShown = 80;
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool inside_character = (byte & 0xC0) == 0x80;
    if (quoted.size() > kMaxShown + (inside_character ? 3 : 0)) return quoted + "...\"";
    if (byte < 0x20 || byte == 0x7F) {
      quoted += fmt::format("\\x{:02x}", byte);
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::vector<std::string> split_list(std::string_view text, std::string_view separators) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    const std::string_view item = trim(text.substr(0, end));
    if (!item.empty()) items.emplace_back(item);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return items;
}

std::string with_unix_lines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.ends_with('\x1A')) text.remove_suffix(1);  // from `copy a+b`
  std::string lines;
  while (!text.empty()) {
    // Files joined with `cat` have a mark at the start of each part.
    while (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const size_t end = text.find_first_of("\r\n");
    lines += text.substr(0, end);
    if (end == std::string_view::npos) break;
    lines += '\n';
    text.remove_prefix(end);
    if (text.starts_with("\r\r\n")) text.remove_prefix(1);  // converted to CRLF twice
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return lines;
}

std::string without_padding(std::string_view bytes) {
  std::string text(bytes);
  std::erase_if(text, [](char c) { return c == '\0' || c == '\xFE' || c == '\xFF'; });
  return text;
}

}  // namespace kubefront::files
