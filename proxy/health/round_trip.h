#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "proxy/base/clock.h"

namespace kubefront::health {

// How long a backend takes over a PING, beside how long it takes at its best. A PING needs no
// authentication, handler or etcd, only a processor. So the difference is how long work waits for
// one there, and a slow link, a slow client or a slow aggregated API adds nothing to it.
class RoundTrip {
 public:
  void note_ping(TimePoint now) {
    if (!sent_at_) sent_at_ = now;
  }
  void note_lost_ping() { sent_at_.reset(); }

  void note_pong(TimePoint now) {
    if (!sent_at_) return;
    last_ = now - *sent_at_;
    sent_at_.reset();
    // The best is that of the last minute or two, since the route may have changed for good.
    if (now - window_began_ >= 1min) {
      window_began_ = now;
      earlier_best_ = std::exchange(best_, last_);
    }
    best_ = std::min(best_, last_);
  }

  bool is_late(TimePoint now) const {
    constexpr Duration kTolerated = 3ms;
    const Duration best = std::min(best_, earlier_best_);
    const Duration took = std::max(last_, now - sent_at_.value_or(now));
    return took - best > std::max(kTolerated, best / 2);
  }

 private:
  static constexpr Duration kUnknown = 24h;

  std::optional<TimePoint> sent_at_;
  Duration last_{};
  Duration best_ = kUnknown;
  Duration earlier_best_ = kUnknown;
  TimePoint window_began_ = kLongAgo;
};

}  // namespace kubefront::health
