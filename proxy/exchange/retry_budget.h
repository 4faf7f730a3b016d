#pragma once

#include "proxy/base/clock.h"
#include "proxy/base/fair_share.h"
#include "proxy/config/config.h"
#include "proxy/config/limit.h"
#include "proxy/exchange/retry_reason.h"

namespace kubefront::exchange {

// What one worker may spend on retries: their rate, and the copies of bodies that they need.
// No client gets more than its share of either.
class RetryBudget {
 public:
  RetryBudget(const config::Limits& limits, config::Refusals& refusals)
      : limits_(limits), refusals_(refusals) {}

  // For a request that a backend may have seen. The others are free.
  bool take_retry(ClientId client, TimePoint now) {
    constexpr double kBurstSeconds = 4;
    const auto rate = static_cast<double>(limits_.retries_per_second);
    if (const std::chrono::duration<double> elapsed = now - refilled_at_; elapsed >= 50ms) {
      refilled_at_ = now;
      spent_.refill(elapsed.count() * rate);
    }
    if (!within(spent_.has_room(client, rate * kBurstSeconds), config::Limit::kRetriesPerSecond))
      return false;
    spent_.add(client, 1);
    return true;
  }

  void add_copy(ClientId client, size_t bytes) { copied_.add(client, static_cast<double>(bytes)); }
  void remove_copy(ClientId client, size_t bytes) {
    copied_.add(client, -static_cast<double>(bytes));
  }
  // Its other bodies are held to the client's share. This one may take whatever is free.
  bool allows_copy_of(ClientId client, size_t body_bytes) {
    const double free = copied_.free_of(static_cast<double>(limits_.replay_total_bytes));
    return within(body_bytes <= limits_.replay_body_bytes, config::Limit::kReplayBodyBytes) &&
           within(copied_.held_by(client) - static_cast<double>(body_bytes) <= free,
                  config::Limit::kReplayTotalBytes);
  }

  void count(RetryReason reason) { retries_.add(reason); }
  const Counters<RetryReason>& retries() const { return retries_; }

 private:
  bool within(bool allowed, config::Limit limit) {
    if (!allowed) refusals_.add(limit);
    return allowed;
  }

  const config::Limits& limits_;
  config::Refusals& refusals_;
  FairShare spent_;
  TimePoint refilled_at_ = kLongAgo;
  FairShare copied_;
  Counters<RetryReason> retries_;
};

}  // namespace kubefront::exchange
