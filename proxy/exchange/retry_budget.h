#pragma once

#include "proxy/base/token_bucket.h"
#include "proxy/config/config.h"
#include "proxy/config/limit.h"
#include "proxy/exchange/retry_reason.h"

namespace kubefront::exchange {

// What one worker may spend on retries: their rate, and the copies of bodies that they need.
class RetryBudget {
 public:
  RetryBudget(const config::Limits& limits, config::Refusals& refusals)
      : limits_(limits), refusals_(refusals) {}

  // For a request that a backend may have seen. The others are free.
  bool take_retry(TimePoint now) {
    constexpr double kBurstSeconds = 4;
    const auto rate = static_cast<double>(limits_.retries_per_second);
    return within(rate > 0 && rate_.take(now, rate, rate * kBurstSeconds),
                  config::Limit::kRetriesPerSecond);
  }

  void add_copy(size_t bytes) { copied_ += bytes; }
  void remove_copy(size_t bytes) { copied_ -= bytes; }
  bool allows_copy_of(size_t body_bytes) {
    return within(body_bytes <= limits_.replay_body_bytes, config::Limit::kReplayBodyBytes) &&
           within(copied_ <= limits_.replay_total_bytes, config::Limit::kReplayTotalBytes);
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
  TokenBucket rate_;
  size_t copied_ = 0;
  Counters<RetryReason> retries_;
};

}  // namespace kubefront::exchange
