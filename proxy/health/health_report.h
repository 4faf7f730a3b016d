#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/base/counters.h"

// What the health checks have found, for people to read. Times are Unix seconds.
namespace kubefront::health {

enum class BackendState : uint8_t {
  kUnknown,
  kReady,
  kUnready,
  kStarting,
  kStopping,
  kFrozen,
  kDown,
  kCount
};

inline std::string_view to_string(BackendState state) {
  return name_of(state, "unknown", "ready", "unready", "starting", "stopping", "frozen", "down");
}

// Its process runs, has finished starting and is not stopping.
inline bool is_serving(BackendState state) {
  return state == BackendState::kReady || state == BackendState::kUnready;
}

struct BackendReport {
  std::string name;     // as configured, such as cp1:6443
  std::string address;  // IP:port
  BackendState state = BackendState::kUnknown;
  std::string reason;
  std::string version;
  int64_t since = 0;
  bool usable = false;    // gets new requests now
  bool draining = false;  // by the operator
  bool removed = false;   // no longer configured, but still has work
};

struct StateChange {
  int64_t time = 0;
  std::string backend;
  BackendState from = BackendState::kUnknown;
  BackendState to = BackendState::kUnknown;
  std::string reason;
};

}  // namespace kubefront::health
