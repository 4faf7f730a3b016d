#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "proxy/admit/gate.h"
#include "proxy/base/rate_limiter.h"
#include "proxy/config/rule.h"

namespace kubefront::admit {

// The rate and the concurrency of one rule. Requests with the same key share them.
class Throttle {
 public:
  // One request's way through: first a place among those that may be open, which it keeps to its
  // end, and then a turn by the rate.
  class Permit {
   public:
    Permit(Throttle& throttle, uint64_t key, TimePoint now);

    // As Gate::Ticket::enter(), but it must also be tried again at due().
    bool enter(TimePoint now, const Wait* wait = nullptr);
    // Its turn, or else when it is refused.
    TimePoint due() const { return turn_.value_or(deadline_); }
    // For a request that is open already. False if the throttle has no place left.
    bool adopt() { return !place_ || place_->enter(); }
    uint64_t key() const { return key_; }

   private:
    Throttle& throttle_;
    const uint64_t key_;
    const TimePoint deadline_;
    std::optional<Gate<Concurrency>::Ticket> place_;
    std::optional<TimePoint> turn_;
    bool has_asked_for_turn_ = false;
  };

  explicit Throttle(const config::Throttle& settings)
      : settings_(settings), places_(Concurrency(settings.concurrent)) {}

  // Books the earliest turn that the rate allows, unless that is after `latest`.
  std::optional<TimePoint> book_turn(uint64_t key, TimePoint now, TimePoint latest);

 private:
  const config::Throttle settings_;
  Gate<Concurrency> places_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, RateLimiter> rates_;  // only those that are not idle
  TimePoint swept_at_ = kLongAgo;
};

}  // namespace kubefront::admit
