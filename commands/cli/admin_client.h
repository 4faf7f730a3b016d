#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "commands/cli/control_client.h"
#include "commands/cli/instance_lines.h"
#include "commands/cli/rule_lines.h"
#include "files/values.h"
#include "proxy/pods/publication.h"

namespace kubefront::cli {

// The parts of /status that commands show. Times are Unix seconds.
struct ProxyStatus {
  struct Backend {
    std::string name, address, state, reason, version;
    bool usable = false, draining = false, removed = false;
    double recent_share = 0;
    int64_t since = 0, silent_since = 0;
    bool since_first_check = false;
    uint64_t open_requests = 0, open_watches = 0, open_tunnels = 0;
  };
  struct Change {
    int64_t time = 0;
    std::string backend, from, to, reason;
  };
  struct User {
    std::string name, claimed_name;
    double recent_share = 0;
  };
  struct Certificate {
    std::string name;
    int64_t not_after = 0;
  };

  std::string json;  // all of it, as it came
  std::string version, mode, not_ready_reason;
  bool ready = false, failing_open = false;
  bool has_names = false;  // `users` and `rules` are filled in
  int64_t now = 0, started = 0;
  std::string instance_name;  // among the signers
  int64_t renewal_due = 0;
  bool is_renewal_overdue = false;
  std::string renewal_problem;
  uint64_t connections = 0, shared_watches = 0, followers = 0;
  std::vector<std::string> warnings;
  Instances instances;
  std::vector<Backend> backends;
  std::vector<Change> recent_changes;
  std::vector<User> users;
  std::vector<RuleStatus> rules;
  std::vector<Certificate> certificates;
  std::optional<pods::Publication> pods;
};

// A row of /callers, or a part of one. Only the labels of its grouping are set.
struct CallerLabel {
  std::string user, claimed_user, agent, address, verb, resource;
  double share = 0;
};

struct CallerList {
  struct Caller : CallerLabel {
    double requests_per_second = 0, errors_per_second = 0, bytes_per_second = 0,
           apiserver_seconds_per_second = 0;
    uint64_t open_requests = 0, open_watches = 0;
    std::vector<std::string> groups;
    std::vector<CallerLabel> users, agents, addresses, operations;
  };

  struct ListQueue {
    uint64_t limit = 0, running = 0, waiting = 0;
  };

  std::string json;
  std::string by, sort;
  int64_t now = 0;
  std::vector<Caller> callers;
  std::vector<RuleStatus> rules;
  ListQueue list_queue;
  Instances instances;
};

struct ClientCertificateList {
  struct Certificate {
    std::string subject, sha256, address, rejected;
    int64_t not_after = 0, last_seen = 0;
  };

  std::string json;
  int64_t now = 0;
  std::vector<Certificate> certificates;
  Instances instances;
};

// Reads a running proxy's reports, and drains its backends. Every call throws Error if that fails.
class AdminClient {
 public:
  explicit AdminClient(const Arguments& arguments) : control_(arguments) {}
  explicit AdminClient(const config::Config& config) : control_(config) {}

  // A user who may not use the control socket gets what the admin listener tells anyone.
  ProxyStatus status() const;
  // A `limit` of 0 is none.
  CallerList callers(const std::string& by, const std::string& sort, size_t limit) const;
  ClientCertificateList client_certificates() const;
  // Each answer has the `backends` that `backend` stands for.
  ControlClient::Json drain(const std::string& backend, bool force) const;
  ControlClient::Json undrain(const std::string& backend) const;

  const std::string& cluster() const { return control_.instance().cluster(); }

 private:
  template <class List>
  List get(const std::string& path) const;

  ControlClient control_;
};

}  // namespace kubefront::cli
