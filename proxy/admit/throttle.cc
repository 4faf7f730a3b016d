#include "proxy/admit/throttle.h"

namespace kubefront::admit {
namespace {

// A request that will be refused waits this long too, which slows a client that ignores
// Retry-After.
constexpr Duration kThrottleHold = 1s;

}  // namespace

Throttle::Permit::Permit(Throttle& throttle, uint64_t key, TimePoint now)
    : throttle_(throttle), key_(key), deadline_(now + kThrottleHold) {
  if (throttle.settings_.concurrent > 0) place_.emplace(throttle.places_, Concurrency::Need{{key}});
}

bool Throttle::Permit::enter(TimePoint now, const Wait* wait) {
  if (!has_asked_for_turn_ && (!place_ || place_->enter(wait))) {
    has_asked_for_turn_ = true;
    turn_ = throttle_.book_turn(key_, now, deadline_);
    if (!turn_) place_.reset();
  }
  return turn_ && *turn_ <= now;
}

std::optional<TimePoint> Throttle::book_turn(uint64_t key, TimePoint now, TimePoint latest) {
  constexpr size_t kMaxKeys = 65536;
  constexpr uint64_t kOverflow = 0;
  if (settings_.rate == 0) return now;
  const Rate rate{settings_.rate, settings_.rate};

  const std::lock_guard lock(mutex_);
  if (now - swept_at_ >= 1s) {
    swept_at_ = now;
    std::erase_if(rates_, [now](const auto& entry) { return entry.second.is_idle(now); });
  }
  RateLimiter& limiter = rates_[rates_.size() < kMaxKeys || rates_.contains(key) ? key : kOverflow];
  const TimePoint turn = limiter.next_turn(now, rate);
  if (turn > latest) return std::nullopt;
  limiter.book(now, rate);
  return turn;
}

}  // namespace kubefront::admit
