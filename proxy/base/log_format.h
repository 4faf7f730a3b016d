#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "proxy/base/log.h"

// Log lines as text. Whatever bytes go in, one line of printable UTF-8 comes out.
namespace kubefront::log {

inline constexpr size_t kMaxValueBytes = 2048;

// A line without its end, so that fields can still be added.
class Line {
 public:
  Line() = default;
  Line(Format format, std::chrono::system_clock::time_point time, Level level,
       std::string_view message);

  // Values longer than kMaxValueBytes are cut.
  Line& add(Fields fields);
  std::string finish();

 private:
  Format format_ = Format::kText;
  std::string text_;
};

// The text with everything that could steer a terminal or hide itself spelled as an escape.
std::string printable(std::string_view text);

}  // namespace kubefront::log
