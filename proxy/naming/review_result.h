#pragma once

#include <string_view>

#include "proxy/base/counters.h"

namespace kubefront::naming {

enum class ReviewResult : uint8_t {
  kNamed,
  kRefused,    // asking again soon would not help
  kFailed,     // no answer, or the apiserver is in trouble
  kPostponed,  // the pace allowed none
  kCount
};

inline std::string_view to_string(ReviewResult result) {
  return name_of(result, "named", "refused", "failed", "postponed");
}

}  // namespace kubefront::naming
