#pragma once

#include <algorithm>

#include "proxy/base/clock.h"

namespace kubefront {

struct Rate {
  double per_second;
  double burst;  // how many may go at once; at least one always may
};

// The generic cell rate algorithm. It starts with a whole burst. The rate is an argument, so a
// reload applies at once.
class RateLimiter {
 public:
  bool take(TimePoint now, Rate rate) {
    if (next_turn(now, rate) > now) return false;
    book(now, rate);
    return true;
  }

  // The earliest time, from `now` on, at which the rate allows one more.
  TimePoint next_turn(TimePoint now, Rate rate) const {
    const auto credit = interval(rate) * std::max(rate.burst - 1, 0.0);
    return std::max(now, paid_until_ - std::chrono::duration_cast<Duration>(credit));
  }
  // Takes that turn.
  void book(TimePoint now, Rate rate) { paid_until_ = std::max(paid_until_, now) + interval(rate); }
  // It has its whole burst again, like a new one.
  bool is_idle(TimePoint now) const { return paid_until_ <= now; }

 private:
  static Duration interval(Rate rate) {
    return std::chrono::duration_cast<Duration>(1s / rate.per_second);
  }

  TimePoint paid_until_ = kLongAgo;
};

}  // namespace kubefront
