#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kubefront::files {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

// For messages: in quotes, cut short, with control characters escaped.
std::string quote(std::string_view text);

std::vector<std::string> split_lines(std::string_view text);

// The items that are not blank, trimmed.
std::vector<std::string> split_list(std::string_view text, std::string_view separators);

// With LF line ends, and without the marks that Windows puts at a file's start and end.
std::string with_unix_lines(std::string_view text);

// Drops what UTF-16 and UTF-32 add to ASCII: zero bytes, and a byte-order mark.
std::string without_padding(std::string_view bytes);

}  // namespace kubefront::files
