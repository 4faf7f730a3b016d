#pragma once

#include "proxy/request/verdict.h"
#include "proxy/rules/active_rule.h"

namespace kubefront::rules {

// One request's way through a throttle: first a slot, which it keeps to its end, then the rate.
class ThrottlePermit final : public net::Disposable {
 public:
  ThrottlePermit(net::Loop& loop, RulePtr rule, ClientId payer, request::Resume resume);
  ~ThrottlePermit() override { release(); }

  request::Verdict acquire();
  // For a request that is open already. False if the throttle has no slot left.
  bool adopt() { return rule_->throttle().take(slot_, false); }
  void release();

  const RulePtr& rule() const { return rule_; }

 private:
  bool book_start();
  void on_slot();
  void on_timer();

  net::Loop& loop_;
  const RulePtr rule_;
  request::Resume resume_;
  Throttle::Slot slot_;
  net::Timer timer_;
  const TimePoint deadline_;
  bool is_booked_ = false;
};

}  // namespace kubefront::rules
