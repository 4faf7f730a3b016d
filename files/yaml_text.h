#pragma once

#include <string>
#include <string_view>

namespace kubefront::files {

// Turns the tabs and no-break spaces that editors and web pages put into indentation into spaces.
// The text keeps its encoding, and lines keep their numbers. Throws Error if the meaning of the
// text would depend on the width of a tab.
std::string with_plain_indentation(std::string_view bytes, const std::string& origin);

}  // namespace kubefront::files
