#pragma once

#include <condition_variable>
#include <mutex>

#include "proxy/base/clock.h"

namespace kubefront {

// For a background thread. False, and at once, if it is asked to stop.
inline bool sleep_for(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace kubefront
