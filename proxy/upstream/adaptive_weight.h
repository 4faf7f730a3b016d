#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "proxy/base/clock.h"

namespace kubefront::upstream {

// How well a backend has answered lately, as a share of the work that it would otherwise get. It
// fits one atomic word.
class alignas(8) AdaptiveWeight {
 public:
  // Even the worst keeps this share, or we would never see it recover.
  static constexpr double kMinShare = 0.1;
  static constexpr Duration kAlwaysTolerated = 25ms;

  void note_response(Duration latency, bool throttled) {
    // Bounded steps follow the median, so that one huge list changes little.
    const Duration typical = typical_latency();
    typical_ = std::clamp(latency, typical * 3 / 5, typical * 3 / 2 + 1ms);
    throttling_ += ((throttled ? 1.0F : 0.0F) - throttling_) * 0.2F;
  }

  Duration typical_latency() const { return std::chrono::duration_cast<Duration>(typical_); }
  // No backend could be thought better.
  bool is_flawless() const { return typical_ <= kAlwaysTolerated / 4 && throttling_ < 0.01F; }

  // `best` is the lowest typical latency among the backends.
  double share(Duration best) const {
    const Duration tolerated = std::max(kAlwaysTolerated, best * 4);
    // Above what one answer in five can reach, which is the most that one client can give.
    double share = throttling_ < 0.35F ? 1.0 : 1.0 - throttling_;
    if (typical_ > tolerated) share *= tolerated / (2 * typical_);
    return std::max(share, kMinShare);
  }

 private:
  std::chrono::duration<float> typical_{};
  float throttling_ = 0;
};

// A backend's weight for all clients and all workers. A party can make its own answers slow or
// throttled, so it is heard again only after four others have been.
class CommonWeight {
 public:
  void note_response(uint64_t party, Duration latency, bool throttled, TimePoint now) {
    // The usual answer teaches nothing, and so takes no lock.
    if (!throttled && latency <= AdaptiveWeight::kAlwaysTolerated / 4 && get().is_flawless())
      return;
    const std::lock_guard lock(mutex_);
    if (std::ranges::count(last_heard_, party) > 0) return;
    std::shift_left(last_heard_.begin(), last_heard_.end(), 1);
    last_heard_.back() = party;
    AdaptiveWeight weight = get();
    weight.note_response(latency, throttled);
    weight_ = weight;
    updated_at_ = now;
  }

  // Call a few times a second. With few clients, nothing else would lift a low weight.
  void forget_if_stale(TimePoint now) {
    if (now - updated_at_.load() > 10s && !get().is_flawless()) forget();
  }
  void forget() { weight_ = AdaptiveWeight(); }

  AdaptiveWeight get() const { return weight_.load(std::memory_order_relaxed); }

 private:
  std::mutex mutex_;
  std::array<uint64_t, 4> last_heard_{};
  std::atomic<AdaptiveWeight> weight_;
  std::atomic<TimePoint> updated_at_ = kLongAgo;
};

}  // namespace kubefront::upstream
