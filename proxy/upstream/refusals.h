#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "proxy/base/clock.h"

namespace kubefront::upstream {

// The kinds of request that one backend fails while another serves them, such as the tokens of an
// issuer that it cannot reach. All threads share it.
//
// One success of a kind clears it. So a client that provokes such failures on purpose steers
// nobody for whom the backend works.
class Refusals {
 public:
  // Whether the other calls are worth their lock.
  bool any() const { return any_.load(std::memory_order_relaxed); }

  // `is_proof` spares the wait for several in a row. True if the kind is avoided from now on.
  bool note_failure(uint64_t kind, std::string_view description, bool is_proof, TimePoint now);
  // True if the kind was avoided until now.
  bool note_success(uint64_t kind);
  // With `may_try`, it says no now and then, so that a request finds out whether it has recovered.
  bool should_avoid(uint64_t kind, bool may_try, TimePoint now);

  std::vector<std::string> describe() const;
  // Call now and then.
  void expire(TimePoint now);

 private:
  static constexpr unsigned kFailuresToAvoid = 3;
  // A trial on a cache that lags costs its client 3 s.
  static constexpr Duration kBetweenTrials = 5s;

  struct Entry {
    bool is_avoided() const { return failures >= kFailuresToAvoid; }

    uint64_t kind;
    std::string description;
    unsigned failures = 0;
    TimePoint failed_at;
    TimePoint tried_at;
  };

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::atomic<bool> any_ = false;
};

}  // namespace kubefront::upstream
