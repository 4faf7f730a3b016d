#pragma once

#include <malloc.h>

#include "proxy/base/clock.h"

namespace kubefront::process {

// Handshakes and closed connections leave holes in the heap, which malloc would keep.
class HeapTrimmer {
 public:
  // Call about once a second, with how many connections have opened or closed so far.
  void tick(TimePoint now, uint64_t churn) {
    constexpr uint64_t kWorthATrim = 200;
    if (churn - churn_at_last_trim_ >= kWorthATrim) {
      churn_at_last_trim_ = churn;
      trim_until_ = now + 25s;  // backend connections and pooled buffers go later
    }
    if (now < next_trim_ || now > trim_until_) return;
    next_trim_ = now + 2s;
    malloc_trim(0);
  }

 private:
  uint64_t churn_at_last_trim_ = 0;
  TimePoint next_trim_ = kLongAgo;
  TimePoint trim_until_ = kLongAgo;
};

}  // namespace kubefront::process
