#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include <vector>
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

  // Requests a second, by key.
  using Demand = std::vector<std::pair<uint64_t, double>>;
  // What has been asked of this process lately, for the keys that matter most.
  Demand demand(TimePoint now);
  // Each is another process's. The rate is divided evenly among those that ask for more than their
  // part, so whoever has the traffic has all of it.
  void share_rate_with(const std::vector<const Demand*>& others);

 private:
  struct Flow {
    RateLimiter limiter;
    double demand = 0;  // as of `asked_at`
    TimePoint asked_at = kLongAgo;
  };

  // Of the average that a demand is, in seconds.
  double window() const { return std::max(1.0, 3 / settings_.rate); }
  double demand_of(const Flow& flow, TimePoint now) const;
  bool is_worth_telling(double demand) const { return demand >= settings_.rate / 20; }

  const config::Throttle settings_;
  Gate<Concurrency> places_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Flow> flows_;     // only those that are not idle
  std::unordered_map<uint64_t, double> shares_;  // the rates of keys that others serve too
  TimePoint swept_at_ = kLongAgo;
};

}  // namespace kubefront::admit
