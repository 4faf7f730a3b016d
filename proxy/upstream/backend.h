#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/base/clock.h"
#include "proxy/net/address.h"
#include "proxy/observe/stats.h"

namespace kubefront::upstream {

// One apiserver, shared by all threads.
class Backend {
 public:
  explicit Backend(const net::Address& address) : address_(address), label_(address.to_string()) {}

  const net::Address& address() const { return address_; }
  const std::string& label() const { return label_; }

  // Any byte on any connection shows that the process runs.
  void note_heard(TimePoint now) {
    // Rare stores keep the cache line from bouncing between workers.
    if (now - last_heard() > 20ms) last_heard_.store(now, std::memory_order_relaxed);
  }
  TimePoint last_heard() const { return last_heard_.load(std::memory_order_relaxed); }

  // Across all workers. They are few and last long, so each worker's own count would be too coarse.
  std::atomic<size_t> tunnels{0};

 private:
  net::Address address_;
  std::string label_;
  std::atomic<TimePoint> last_heard_{kLongAgo};
};

// What the health checks have concluded about a backend, and so what workers are to do with it.
struct Standing {
  std::shared_ptr<Backend> backend;
  bool usable = false;
  bool ready = false;
  bool down = false;
  // Its work should leave. kConnectionLost: it is dead, so close every connection to it.
  std::optional<observe::MoveReason> evacuate;
  TimePoint returned_at = kLongAgo;   // its share of new work ramps up from then
  TimePoint restarted_at = kLongAgo;  // it has no watch history from before then

  bool operator==(const Standing&) const = default;
};

// Published whole, on each change.
struct Roster {
  std::vector<Standing> backends;
  bool versions_differ = false;

  bool operator==(const Roster&) const = default;
};

}  // namespace kubefront::upstream
