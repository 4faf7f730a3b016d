#pragma once

#include <algorithm>

#include "proxy/base/clock.h"

namespace kubefront {

// A rate limit that starts full. The rate is an argument, so a reload applies at once.
class TokenBucket {
 public:
  bool take(TimePoint now, double per_second, double burst) {
    now = std::max(now, updated_);  // threads that share one read the clock at different times
    const double elapsed = std::chrono::duration<double>(now - updated_).count();
    spent_ = std::max(0.0, spent_ - elapsed * per_second);
    updated_ = now;
    if (spent_ + 1 > std::max(burst, 1.0)) return false;
    spent_ += 1;
    return true;
  }

 private:
  TimePoint updated_ = kLongAgo;
  double spent_ = 0;
};

}  // namespace kubefront
