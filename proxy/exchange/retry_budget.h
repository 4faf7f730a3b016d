#pragma once

#include <deque>
#include <mutex>
#include <utility>

#include "proxy/base/clock.h"
#include "proxy/base/fair_share.h"
#include "proxy/base/rate_limiter.h"
#include "proxy/base/recent_map.h"

namespace kubefront::exchange {

// What the process may spend on retries: their number, and the copies of bodies that they need.
// No payer gets more than its share of either.
class RetryBudget {
 public:
  // For a request that a backend may have seen; the others are free. A retry counts against its
  // payer for a few seconds, which makes a rate of the share.
  bool take_retry(const Payer& payer, size_t per_second, TimePoint now) {
    constexpr std::chrono::seconds kCounted{4};
    const std::lock_guard lock(mutex_);
    for (; !recent_.empty() && now - recent_.front().first >= kCounted; recent_.pop_front()) {
      retries_.add(recent_.front().second, -1);
    }
    if (!retries_.has_room(payer, per_second * kCounted.count())) return false;
    retries_.add(payer, 1);
    recent_.emplace_back(now, payer);
    return true;
  }

  // Changes the size of one body's copy, and tells whether it may be kept. The payer's other bodies
  // are held to its share, and this one may take whatever is free.
  bool resize_copy(const Payer& payer, size_t from, size_t to, size_t total_limit) {
    const std::lock_guard lock(mutex_);
    copies_.add(payer, static_cast<int64_t>(to - from));
    return copies_.has_room(payer, total_limit + 1, static_cast<int64_t>(to));
  }

  // Asking another backend after a refusal is free while it helps. A payer for whom it does not,
  // as in a flood of wrong tokens, gets few.
  bool allows_second_opinion(const Payer& payer, TimePoint now) {
    const std::lock_guard lock(mutex_);
    const RateLimiter* wasted = wasted_.find(payer.member);
    return wasted == nullptr || wasted->next_turn(now, kWastedOpinions) <= now;
  }
  void note_wasted_opinion(const Payer& payer, TimePoint now) {
    const std::lock_guard lock(mutex_);
    RateLimiter* wasted = wasted_.find(payer.member);
    (wasted != nullptr ? *wasted : wasted_.put(payer.member, {})).take(now, kWastedOpinions);
  }

 private:
  static constexpr Rate kWastedOpinions{.per_second = 1, .burst = 10};

  std::mutex mutex_;
  FairShare retries_;
  std::deque<std::pair<TimePoint, Payer>> recent_;
  FairShare copies_;
  RecentMap<uint64_t, RateLimiter, std::hash<uint64_t>> wasted_{4096};
};

}  // namespace kubefront::exchange
