#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kubefront {

// `text` in UTF-16 and UTF-32, in both byte orders, with and without a byte-order mark. It may hold
// no character above U+FFFF.
inline std::vector<std::string> wide_encodings(std::u16string_view text) {
  std::vector<std::string> all;
  for (const size_t width : {2, 4}) {
    for (const bool big_endian : {false, true}) {
      std::string bytes;
      for (const char32_t unit : u"\uFEFF" + std::u16string(text)) {
        for (size_t i = 0; i < width; ++i) {
          bytes += static_cast<char>(unit >> 8 * (big_endian ? width - 1 - i : i));
        }
      }
      all.push_back(bytes);
      all.push_back(bytes.substr(width));
    }
  }
  return all;
}

}  // namespace kubefront
