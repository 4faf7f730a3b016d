#pragma once

#include <string>
#include <string_view>

namespace kubefront::adopt {

// The changed lines, marked `-` and `+`, with two lines around them. It is for people, not for
// patch(1): long lines are cut, and hunks start with a bare `@@`.
std::string diff(std::string_view before, std::string_view after);

}  // namespace kubefront::adopt
