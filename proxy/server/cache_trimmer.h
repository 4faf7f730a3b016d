#pragma once

#include "proxy/base/clock.h"

namespace kubefront::server {

// Empties one thread's caches of freed memory, so that the main thread can return it to the system.
class CacheTrimmer {
 public:
  // Call often, on that thread. `load` is the number of its connections, requests and watches.
  void sweep(size_t load, TimePoint now);

 private:
  TimePoint next_ = kLongAgo;
  size_t recent_peak_ = 0;
};

}  // namespace kubefront::server
