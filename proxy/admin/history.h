#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "proxy/admin/report.h"

namespace kubefront::admin {

// Each backend's load over the last minutes. In passthrough, connections stand in for both
// requests and watches.
class History {
 public:
  static constexpr int64_t kSpanSeconds = 600;

  struct Load {
    uint64_t started = 0;  // requests since the previous sample
    uint64_t failed = 0;
    size_t open = 0;  // watches
  };
  struct Sample {
    int64_t time = 0;
    int64_t seconds = 0;                   // since the previous sample
    std::map<std::string, Load> backends;  // by address
    Load local;                            // what we answered ourselves
  };

  void add(const Report& report);
  const std::deque<Sample>& samples() const { return samples_; }
  // What was started on the backends in the last minute, or on one of them.
  uint64_t recent_requests(const std::string& address = "") const;
  // This backend's part, from 0 to 1, of what was started in the last minute.
  double recent_share(const std::string& address) const;

 private:
  std::deque<Sample> samples_;  // oldest first
  Sample previous_totals_;
};

}  // namespace kubefront::admin
