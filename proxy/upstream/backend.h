#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/base/clock.h"
#include "proxy/base/enum_names.h"
#include "proxy/net/address.h"
#include "proxy/upstream/adaptive_weight.h"
#include "proxy/upstream/refusals.h"
#include "tls/loop_guard.h"

namespace kubefront::upstream {

// Why work leaves a backend. kRefresh: a watch fetches a bookmark before it is needed.
enum class MoveReason : uint8_t {
  kConnectionLost,
  kFrozen,
  kStopping,
  kUnready,
  kDrained,
  kRemoved,
  kCredentialsChanged,
  kRefresh,
  kLagging,
  kCount
};

inline std::string_view to_string(MoveReason reason) {
  return name_of(reason, "connection_lost", "frozen", "stopping", "unready", "drained", "removed",
                 "credentials_changed", "refresh", "lagging");
}

// One apiserver, shared by all threads.
class Backend {
 public:
  explicit Backend(const net::Address& address, tls::LoopGuard guard = tls::LoopGuard::kNone)
      : address_(address), label_(address.to_string()), loop_guard_(guard) {}

  const net::Address& address() const { return address_; }
  const std::string& label() const { return label_; }
  tls::LoopGuard loop_guard() const { return loop_guard_; }

  // Any byte on any connection shows that the process runs.
  void note_heard(TimePoint now) {
    // Rare stores keep the cache line from bouncing between workers.
    if (now - last_heard() > 20ms) last_heard_.store(now, std::memory_order_relaxed);
  }
  TimePoint last_heard() const { return last_heard_.load(std::memory_order_relaxed); }

  // These are for all workers, since each worker's own would be too coarse.
  CommonWeight weight;
  Refusals refusals;
  // The dates of the certificate that it has shown last; 0 until it has.
  mutable std::atomic<int64_t> not_before{0};
  mutable std::atomic<int64_t> not_after{0};
  std::atomic<size_t> tunnels{0};
  std::atomic<size_t> serial_watch_connections{0};  // of PoolKey::Kind::kSerialLong
  std::atomic<size_t> parked_watch_connections{0};  // of those, the ones that are being left

 private:
  net::Address address_;
  std::string label_;
  tls::LoopGuard loop_guard_;
  std::atomic<TimePoint> last_heard_{kLongAgo};
};

// What the health checks have concluded about a backend, and so what workers are to do with it.
struct BackendStatus {
  std::shared_ptr<Backend> backend;
  bool usable = false;
  bool is_reserve = false;  // it would be usable if those that are had failed
  bool ready = false;
  bool down = false;
  bool is_kubefront = false;
  // Its work should leave. kConnectionLost: it is dead, so close every connection to it.
  std::optional<MoveReason> evacuate;
  TimePoint returned_at = kLongAgo;   // its share of new work ramps up from then
  TimePoint restarted_at = kLongAgo;  // it has no watch history from before then
  uint32_t run = 0;                   // goes up whenever its process may have ended
  std::string name;                   // as configured, such as cp1:6443

  bool operator==(const BackendStatus&) const = default;
};

// Published whole, on each change.
struct BackendSet {
  std::vector<BackendStatus> backends;
  bool versions_differ = false;

  bool operator==(const BackendSet&) const = default;
};

}  // namespace kubefront::upstream
