#pragma once

#include <algorithm>
#include <array>

#include "proxy/base/clock.h"
#include "proxy/base/fair_share.h"

namespace kubefront::upstream {

// How well a backend has answered lately, as a share of the work that it would otherwise get.
class AdaptiveWeight {
 public:
  // Even the worst keeps this share, or we would never see it recover.
  static constexpr double kMinShare = 0.1;

  static constexpr Duration kAlwaysTolerated = 25ms;

  void note_response(Duration latency, bool throttled) {
    // Bounded steps follow the median, so that one huge list changes little.
    typical_ = std::clamp(latency, typical_ * 3 / 5, typical_ * 3 / 2 + 1ms);
    throttling_ += ((throttled ? 1.0 : 0.0) - throttling_) * 0.2;
  }

  Duration typical_latency() const { return typical_; }

  // `best` is the lowest typical latency among the backends.
  double share(Duration best) const {
    const Duration tolerated = std::max(kAlwaysTolerated, best * 4);
    // Above what one answer in five can reach, which is the most that one client can give.
    double share = throttling_ < 0.35 ? 1.0 : 1.0 - throttling_;
    if (typical_ > tolerated) {
      share *= static_cast<double>(tolerated.count()) / static_cast<double>(2 * typical_.count());
    }
    return std::max(share, kMinShare);
  }

 private:
  Duration typical_{};
  double throttling_ = 0;
};

// A backend's weight for all clients. A client can make its own answers slow or throttled, so it is
// heard again only after four others have been.
class CommonWeight {
 public:
  void note_response(ClientId client, Duration latency, bool throttled, TimePoint now) {
    if (std::ranges::count(last_heard_, client) > 0) return;
    std::shift_left(last_heard_.begin(), last_heard_.end(), 1);
    last_heard_.back() = client;
    weight_.note_response(latency, throttled);
    updated_at_ = now;
  }

  // Call a few times a second. With few clients, nothing else would lift a low weight.
  void forget_if_stale(TimePoint now) {
    if (now - updated_at_ > 10s) weight_ = {};
  }

  const AdaptiveWeight& get() const { return weight_; }

  // Says yes to this share of the times that it is asked.
  bool takes_its_turn(double share) {
    earned_ += share;
    if (earned_ < 1) return false;
    earned_ -= 1;
    return true;
  }

 private:
  AdaptiveWeight weight_;
  std::array<ClientId, 4> last_heard_{};
  TimePoint updated_at_ = kLongAgo;
  double earned_ = 0;
};

}  // namespace kubefront::upstream
