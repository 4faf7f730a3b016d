#pragma once

#include <memory>

#include "proxy/admin/control_server.h"
#include "proxy/cluster/cluster.h"
#include "proxy/cluster/custom_resource_watcher.h"
#include "proxy/cluster/pods_listing.h"
#include "proxy/process/hot_restart.h"
#include "proxy/renewal/renewer.h"
#include "proxy/server/worker_pool.h"
#include "proxy/supervisor/hot_restart_state.h"
#include "proxy/supervisor/listeners.h"
#include "proxy/supervisor/strain_monitor.h"

namespace kubefront::supervisor {

inline const Metric kReloads({"reloads_total", "/reloads",
                              "Reloads of the configuration or the certificates."});
inline const Metric kFailedReloads({"failed_reloads_total", "/failed_reloads",
                                    "Reloads that were refused; the old settings stayed."});

inline const Metric kFailedUpgrades({"failed_upgrades_total", "/failed_upgrades",
                                     "New processes that failed to replace this one."});

enum class Phase : uint8_t {
  kStarting,  // connections wait in the kernel for the first round of checks
  kServing,
  kAnnouncingStop,  // /readyz fails, but we still accept
  kDraining,
};

// The parts of a running proxy that belong to the main thread. It builds them, and passes on to
// each what the others find. The Supervisor, the Reloader and the Reporter work on it.
class Runtime final : private Listeners::Handler, private cluster::Cluster::Listener {
 public:
  // Throws Error.
  Runtime(net::Loop& main_loop, config::Config first, process::ParentProcess& parent,
          const HotRestartState& inherited, admin::AdminServer::MakeReport make_report,
          admin::ControlServer::Reload reload);

  void reconfigure_workers();
  // Call on each change to the phase or the configuration, and now and then.
  void update_pods_listing();
  // The same.
  void update_renewal();
  void follow_custom_resources();
  // Empty while /readyz passes.
  std::string not_ready_reason() const;
  // Empty if this process may replace one that works.
  std::string why_unfit() const;

  net::Loop& loop;
  Phase phase = Phase::kStarting;
  bool has_handed_over = false;
  Counts counts;
  std::string reload_problem;  // why the last one failed; empty if it has not
  std::string upgrade_problem;
  const std::string page_secret;
  config::Config config;
  cluster::Cluster cluster;
  cluster::PodsListing pods_listing;
  renewal::Renewer renewer;
  Listeners listeners;
  server::WorkerPool workers;
  admin::Peering peering;
  admin::AdminServer admin;
  net::Background files;
  admin::OperatorState operator_state;
  admin::ControlServer control;
  std::unique_ptr<admin::ControlSocket> unpublished_socket;  // until an upgraded process serves

 private:
  void on_accepted(Listeners::Role role, Descriptor socket, const net::Address& peer) override;
  bool is_making_room() override { return workers.limiter().is_making_room(loop.now()); }
  void on_out_of_descriptors() override { workers.limiter().note_out_of_descriptors(); }

  void on_backends_changed(const upstream::BackendSet& backends) override;
  void on_credentials_changed(cluster::CredentialStore::Change change) override;
  bool is_own_address(const net::Address& address) const override {
    return listeners.leads_to_us(address);
  }

  void restore_state(const HotRestartState& inherited, bool reads_file);

  std::vector<files::HostPort> usable_backends_;
  std::vector<files::HostPort> ready_backends_;  // of those
  cluster::CustomResourceWatcher api_services_;
  cluster::CustomResourceWatcher definitions_;
  StrainMonitor strain_monitor_;
};

}  // namespace kubefront::supervisor
