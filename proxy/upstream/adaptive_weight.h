#pragma once

#include <algorithm>

#include "proxy/base/clock.h"

namespace kubefront::upstream {

// How well a backend has answered lately, as a share of the work that it would otherwise get.
class AdaptiveWeight {
 public:
  // Even the worst keeps this share, or we would never see it recover.
  static constexpr double kMinShare = 0.1;

  void note_response(Duration latency, bool throttled) {
    // Bounded steps follow the median, so that one huge list changes little.
    typical_ = std::clamp(latency, typical_ * 3 / 5, typical_ * 3 / 2 + 1ms);
    throttling_ += ((throttled ? 1.0 : 0.0) - throttling_) * 0.2;
  }

  Duration typical_latency() const { return typical_; }

  // `best` is the lowest typical latency among the backends.
  double share(Duration best) const {
    const Duration tolerated = std::max<Duration>(25ms, best * 4);
    double share = throttling_ < 0.05 ? 1.0 : 1.0 - throttling_;
    if (typical_ > tolerated) {
      share *= static_cast<double>(tolerated.count()) / static_cast<double>(2 * typical_.count());
    }
    return std::max(share, kMinShare);
  }

  // Says yes to this share of the times that it is asked.
  bool takes_its_turn(double share) {
    earned_ += share;
    if (earned_ < 1) return false;
    earned_ -= 1;
    return true;
  }

 private:
  Duration typical_{};
  double throttling_ = 0;
  double earned_ = 0;
};

}  // namespace kubefront::upstream
