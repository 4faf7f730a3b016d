#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "proxy/admit/active_rule.h"
#include "proxy/admit/list_queue.h"
#include "proxy/health/health_report.h"
#include "proxy/observe/caller_table.h"
#include "proxy/observe/stats.h"
#include "proxy/pods/publication.h"
#include "proxy/renewal/standing.h"
#include "proxy/trust/client_cas.h"

// Everything that the admin listener shows, at one moment. Times are Unix seconds.
namespace kubefront::admin {

using health::BackendReport;
using upstream::BackendStats;

struct CertificateReport {
  std::string name;
  int64_t not_after = 0;
  bool is_near_end = false;
};

struct PeersReport {
  size_t linked = 0;
  size_t missing = 0;
  size_t differing = 0;
  std::vector<std::string> warnings;
};

struct RuleReport {
  admit::RulePtr active;
  // Of a rule that a command has made.
  std::string by;
  int64_t created = 0;
  int64_t expires = 0;  // 0 for never
};

// The costly parts of a report. One at most is asked for.
struct ReportParts {
  bool stats = false;
  std::optional<observe::Grouping> callers;
  size_t client_certificates = 0;  // at most so many
};

struct Report {
  int64_t now = 0;
  int64_t started = 0;
  int pid = 0;
  std::string instance_id;     // tells it from any other, and lasts through upgrades
  std::string control_folder;  // of its control socket; empty if it has none
  std::string mode;
  std::vector<std::string> listen;
  std::string config_digest;     // of the file as it was last read
  std::string not_ready_reason;  // empty while /readyz passes
  bool failing_open = false;
  std::vector<BackendReport> backends;
  std::vector<health::StateChange> recent_changes;  // these two oldest first
  std::vector<health::Drain> drains;
  std::vector<CertificateReport> certificates;
  renewal::Standing renewal;
  std::vector<trust::CaProblem> ca_problems;
  std::string pki_refusal;  // why the pki folder's set is not the one in use
  std::string tls_policy;   // what clients may use; empty in passthrough mode
  std::vector<size_t> connections_by_worker;
  std::vector<RuleReport> rules;  // in the order in which they apply
  std::string save_problem;       // why the rules and drains are not saved
  bool is_state_dir_full = false;
  std::string reload_problem;  // why the last one failed; empty if it has not
  std::string upgrade_problem;
  PeersReport peers;
  admit::QueueStats list_queue;
  std::optional<pods::Publication> pods;
  // The rest is filled in only as a ReportParts asks.
  observe::Stats stats;
  size_t known_tokens = 0;
  std::vector<observe::CallerTable::Share> users;
  std::shared_ptr<const observe::CallerSnapshot> callers;
  std::vector<observe::SeenCertificate> client_certificates;
  size_t client_certificate_count = 0;

  // All zeros for a backend that no worker has used.
  const BackendStats& traffic(const BackendReport& backend) const {
    static constexpr BackendStats kUnused{};
    const auto found = stats.backends.find(backend.address);
    return found == stats.backends.end() ? kUnused : found->second;
  }
};

}  // namespace kubefront::admin
