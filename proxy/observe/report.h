#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/observe/stats.h"

// Everything that the admin listener shows, at one moment. Times are Unix seconds.
namespace kubefront::observe {

enum class BackendState : uint8_t {
  kUnknown,
  kReady,
  kUnready,
  kStarting,
  kStopping,
  kFrozen,
  kDown
};
inline constexpr size_t kBackendStateCount = static_cast<size_t>(BackendState::kDown) + 1;
std::string_view to_string(BackendState state);

struct BackendReport {
  std::string name;     // as configured, such as cp1:6443
  std::string address;  // IP:port; the key of Stats::backends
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

struct CertificateReport {
  std::string name;
  int64_t not_after = 0;
};

struct Report {
  int64_t now = 0;
  int64_t started = 0;
  int pid = 0;
  std::string mode;
  std::string not_ready_reason;  // empty while /readyz passes
  bool failing_open = false;
  uint64_t reloads = 0;  // of the config or the certificates
  uint64_t failed_reloads = 0;
  std::vector<BackendReport> backends;
  std::vector<StateChange> recent_changes;  // oldest first
  std::vector<CertificateReport> certificates;
  std::vector<size_t> connections_by_worker;
  Stats stats;

  // All zeros for a backend that no worker has used.
  const BackendStats& traffic(const BackendReport& backend) const {
    static constexpr BackendStats kUnused{};
    const auto found = stats.backends.find(backend.address);
    return found == stats.backends.end() ? kUnused : found->second;
  }
};

}  // namespace kubefront::observe
