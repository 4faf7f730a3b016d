#pragma once

#include <functional>
#include <optional>

#include "proxy/discovery/backend_discovery.h"
#include "proxy/server/admin_server.h"
#include "proxy/server/crew.h"
#include "proxy/server/handover.h"
#include "proxy/server/ports.h"
#include "proxy/server/signals.h"
#include "proxy/upstream/fleet.h"

namespace kubefront::server {

// The main thread. It owns everything that is not a client's connection, and leads the process
// through start, reloads, upgrade and stop.
class Supervisor final : private Ports::Handler, private AdminServer::Source {
 public:
  // Throws Error.
  Supervisor(const std::function<config::Config()>& load_config, process::Inheritance& inheritance);
  ~Supervisor();

  // Throws Error if it cannot take over from its predecessor.
  void run();

 private:
  enum class Phase : uint8_t {
    kStarting,  // connections wait in the kernel for the first round of checks
    kServing,
    kAnnouncingStop,  // /readyz fails, but we still accept
    kDraining,
  };

  void on_accepted(Ports::Role role, Descriptor socket, const net::Address& peer) override;
  void on_out_of_descriptors() override { crew_->note_out_of_descriptors(); }
  void make_report(bool stats, Receive receive) override;
  void set_draining(const std::string& address, bool draining) override;

  void on_signal(int number);
  void apply_found_backends();
  void tend();
  void advance_phase();
  void start_serving();
  void enter(Phase phase, Duration at_most);
  void reload();
  void reconfigure_workers(bool new_credentials);
  void stop();
  void hand_over();
  void drain(Worker::Farewell farewell);
  observe::Report describe() const;
  std::string not_ready_reason() const;

  const std::function<config::Config()>& load_config_;
  process::Inheritance& inheritance_;
  const HandoverNote predecessor_;
  net::Loop loop_;
  Signals signals_;
  config::Config config_;
  CredentialKeeper credentials_;
  upstream::Environment environment_;
  Ports ports_;
  std::optional<Crew> crew_;
  upstream::Fleet fleet_;
  AdminServer admin_;
  Handover handover_;
  std::optional<discovery::BackendDiscovery> discovery_;
  std::optional<std::vector<discovery::FoundBackend>> found_;
  net::Timer tend_timer_;
  net::Timer phase_timer_;
  Phase phase_ = Phase::kStarting;
  TimePoint phase_deadline_;
  bool handed_over_ = false;
  std::string failure_;  // an exception must not cross the loop
  int64_t started_;
  uint64_t reloads_ = 0;
  uint64_t failed_reloads_ = 0;
};

}  // namespace kubefront::server
