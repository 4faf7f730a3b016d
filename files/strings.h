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

}  // namespace kubefront::files
