#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "proxy/health/health_report.h"
#include "proxy/observe/stats.h"

// Everything that the admin listener shows, at one moment. Times are Unix seconds.
namespace kubefront::observe {

using health::BackendReport;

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
  std::deque<health::StateChange> recent_changes;  // oldest first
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
