#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/base/enum_names.h"
#include "tls/certificate.h"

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
  kUnverified,
  kCount
};

inline std::string_view to_string(BackendState state) {
  return name_of(state, "unknown", "ready", "unready", "starting", "stopping", "frozen", "down",
                 "unverified");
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
  int64_t since = 0;                 // it was last ready, or has been ready
  bool usable = false;               // gets new requests now
  bool draining = false;             // by the operator
  bool removed = false;              // no longer configured, but still has work
  bool since_first_check = false;    // `since` is only when we first saw the state
  int64_t silent_since = 0;          // 0 unless it neither answers nor refuses
  std::vector<std::string> refuses;  // the kinds of request that it alone fails
  uint64_t outages = 0;              // how often it has stopped being ready
  tls::Window certificate;           // all 0 until it has shown one
};

// Times that have not come yet are 0.
struct Drain {
  std::string address;
  int64_t began = 0;
  int64_t finished = 0;    // the backend had no work left
  int64_t ended = 0;       // it was undrained or removed
  bool is_forced = false;  // the operator has accepted an outage
  // It is older than this process's knowledge of it, so `finished` is only when we saw that, and
  // `began` is 0 if it is not known.
  bool was_learnt_late = false;
};

struct StateChange {
  int64_t time = 0;
  std::string backend;
  BackendState from = BackendState::kUnknown;
  BackendState to = BackendState::kUnknown;
  std::string reason;
  bool silent = false;
};

// What a new process could not find out for itself.
struct HealthHistory {
  std::vector<BackendReport> backends;
  std::vector<StateChange> changes;  // these two oldest first
  std::vector<Drain> drains;
};

}  // namespace kubefront::health
