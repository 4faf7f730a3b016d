#pragma once

#include <functional>
#include <optional>

#include "proxy/cluster/cluster.h"
#include "proxy/cluster/pods_listing.h"
#include "proxy/server/admin_server.h"
#include "proxy/server/caller_survey.h"
#include "proxy/server/control_server.h"
#include "proxy/server/listeners.h"
#include "proxy/server/signals.h"
#include "proxy/server/watchdog.h"
#include "proxy/server/worker_pool.h"

namespace kubefront::server {

// The main thread. It owns everything that is not a client's connection, and leads the process
// through start, reloads, upgrade and stop.
class Supervisor final : private Listeners::Handler,
                         private AdminServer::Source,
                         private ControlServer::Backends,
                         private cluster::Cluster::Listener {
 public:
  // Throws Error.
  Supervisor(const std::function<config::Config()>& load_config, process::ParentProcess& parent);
  ~Supervisor();

  // Throws Error if it cannot take over from its parent process.
  void run();

 private:
  enum class Phase : uint8_t {
    kStarting,  // connections wait in the kernel for the first round of checks
    kServing,
    kAnnouncingStop,  // /readyz fails, but we still accept
    kDraining,
  };

  void on_accepted(Listeners::Role role, Descriptor socket, const net::Address& peer) override;
  bool is_making_room() override { return workers_->limiter().is_making_room(loop_.now()); }
  void on_out_of_descriptors() override { workers_->limiter().note_out_of_descriptors(); }
  void make_report(const observe::ReportParts& parts, Receive receive) override;
  std::vector<health::BackendReport> describe_backends() const override {
    return cluster_.health().describe();
  }
  void set_draining(const std::string& address, bool draining) override;
  void on_backends_changed(const upstream::BackendSet& backends) override;
  void on_credentials_changed(cluster::CredentialStore::Change change) override;
  bool is_own_address(const net::Address& address) const override {
    return listeners_.leads_to_us(address);
  }

  void on_signal(const Signal& signal);
  void tick();
  void advance_phase();
  void start_serving();
  void enter(Phase phase, Duration at_most);
  void reload();
  void reconfigure_workers();
  void update_pods_listing();
  bool has_left_pods();
  void stop();
  void hand_over();
  void drain(Worker::DrainReason reason);
  void begin_upgrade();
  std::vector<std::string> drained_addresses() const;
  void restore_drains(const std::vector<std::string>& addresses);
  void save_drains();
  observe::Report describe();
  void add_stats(observe::Report& report, observe::Stats stats);
  std::string not_ready_reason() const;

  const std::function<config::Config()>& load_config_;
  process::ParentProcess& parent_;
  const HotRestartState inherited_;
  net::Loop loop_;
  Signals signals_;
  config::Config config_;
  cluster::Cluster cluster_;
  cluster::PodsListing pods_listing_;
  Listeners listeners_;
  std::optional<WorkerPool> workers_;
  std::optional<CallerSurvey> caller_survey_;
  std::optional<Watchdog> watchdog_;
  AdminServer admin_;
  HotRestart hot_restart_;
  std::optional<OperatorState> operator_state_;
  std::optional<ControlServer> control_;
  std::unique_ptr<control::ControlSocket> control_socket_;  // until this process serves
  TimePoint next_heap_trim_ = kLongAgo;
  net::Timer tick_timer_;
  net::Timer phase_timer_;
  Phase phase_ = Phase::kStarting;
  TimePoint phase_began_;
  TimePoint phase_deadline_;
  bool handed_over_ = false;
  std::string failure_;  // an exception must not cross the loop
  int64_t started_;
  uint64_t reloads_ = 0;
  uint64_t failed_reloads_ = 0;
};

}  // namespace kubefront::server
