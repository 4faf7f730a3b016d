#pragma once

#include <algorithm>
#include <optional>

#include "proxy/base/clock.h"

namespace kubefront::lists {

// How long the apiservers take over one object, as one worker sees it. That tells a list which is
// slow by itself from apiservers that are slow for everyone.
class GetLatency {
 public:
  void note(Duration latency, TimePoint now) {
    if (!typical(now)) typical_ = std::min<Duration>(latency, 10ms);
    // One outlier moves it little.
    typical_ += (std::min<Duration>(latency, 2 * typical_ + 1ms) - typical_) / 8;
    noted_at_ = now;
  }

  std::optional<Duration> typical(TimePoint now) const {
    return now - noted_at_ <= 5s ? std::optional(typical_) : std::nullopt;
  }

 private:
  Duration typical_{};
  TimePoint noted_at_ = kLongAgo;
};

}  // namespace kubefront::lists
