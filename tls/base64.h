#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kubefront::tls {

std::string to_base64(std::string_view bytes);
// Line breaks and spaces may lie between the characters.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace kubefront::tls
