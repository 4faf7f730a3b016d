#include "proxy/rules/throttle_permit.h"

namespace kubefront::rules {
namespace {

// A request that will be refused waits this long too, which slows a client that ignores
// Retry-After.
constexpr Duration kThrottleHold = 1s;

}  // namespace

ThrottlePermit::ThrottlePermit(net::Loop& loop, RulePtr rule, ClientId payer,
                               request::Resume resume)
    : loop_(loop),
      rule_(std::move(rule)),
      resume_(std::move(resume)),
      slot_(payer, {loop, Callback::to<&ThrottlePermit::on_slot>(this)}),
      timer_(loop, Callback::to<&ThrottlePermit::on_timer>(this)),
      deadline_(loop.now() + kThrottleHold) {}

request::Verdict ThrottlePermit::acquire() {
  if (!rule_->throttle().take(slot_, true)) {
    timer_.start(kThrottleHold);
  } else if (book_start()) {
    return request::Pass{};
  }
  return request::Suspend{};
}

// True if it may start now.
bool ThrottlePermit::book_start() {
  const TimePoint now = loop_.now();
  const std::optional<TimePoint> start = rule_->throttle().book_start(slot_.payer, now, deadline_);
  if (start == now) return true;
  is_booked_ = start.has_value();
  if (!is_booked_) rule_->throttle().release(slot_);
  timer_.start(start.value_or(deadline_) - now);
  return false;
}

void ThrottlePermit::on_slot() {
  timer_.stop();
  if (!book_start()) return;
  is_booked_ = true;
  on_timer();
}

void ThrottlePermit::on_timer() {
  if (!is_booked_) return resume_(rule_->refuse());
  ++rule_->counts().delayed;
  resume_(request::Pass{});
}

void ThrottlePermit::release() {
  timer_.stop();
  rule_->throttle().release(slot_);
}

}  // namespace kubefront::rules
