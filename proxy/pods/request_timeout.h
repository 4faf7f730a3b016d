#pragma once

#include <algorithm>

#include "proxy/base/clock.h"

namespace kubefront::pods {

// It is short, so that a hung apiserver is soon passed over. It grows while all of them are slow,
// since the slice must be kept right then too.
class RequestTimeout {
 public:
  static constexpr std::chrono::seconds kShortest = 2s;
  static constexpr std::chrono::seconds kLongest = 16s;

  std::chrono::seconds value() const { return value_; }

  // `took` is the time of the apiserver that served the round or, if none did, of the slowest.
  void note_round(Duration took) {
    const auto ample = std::chrono::duration_cast<std::chrono::seconds>(2 * took);
    // It shrinks slowly, because an overloaded apiserver is quick now and then.
    value_ = std::clamp(std::max(ample, value_ * 7 / 8), kShortest, kLongest);
  }

 private:
  std::chrono::seconds value_ = kShortest;
};

}  // namespace kubefront::pods
