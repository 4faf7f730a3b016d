#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proxy/base/log_format.h"
#include "proxy/base/rate_limiter.h"

namespace kubefront::log {

// Lets through a burst of lines for each key, then one a second. The newest line that was held
// back comes out late, with a count of the others, so the log never ends on a stale state.
class Limiter {
 public:
  using Time = std::chrono::steady_clock::time_point;
  static constexpr int kBurst = 20;
  static constexpr size_t kMaxKeys = 1024;

  // The finished line, if it may be written now.
  std::optional<std::string> admit(std::string key, Line line, Time now);
  // Held lines whose turn has come; with Time::max(), all of them.
  std::vector<std::string> release(Time now);

 private:
  struct Budget {
    RateLimiter limiter;
    uint64_t held = 0;
    Line newest;

    std::optional<std::string> spend(Time now);
  };

  std::map<std::string, Budget> budgets_;
};

}  // namespace kubefront::log
