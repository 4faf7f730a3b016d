#pragma once

#include "proxy/admin/admin_server.h"
#include "proxy/admin/operator_state.h"
#include "proxy/peers/mesh.h"

namespace kubefront::admin {

// What this process and the others tell each other over the Mesh, so that they act as one. They
// merge their ledgers, divide each throttle's rate, and answer these questions:
//
//   {"read": TARGET, "names": BOOL}   its own body for that target of the admin site
//   {"measure": RULE}                 how much of its traffic the rule matches
//   {"settle": true}                  it answers when all that came before is in force and saved
class Peering final : public OperatorState::Others, private peers::Mesh::Handler {
 public:
  // `site` and `state` are not used before the loop runs.
  Peering(net::Loop& loop, const config::Config& config, const std::string& instance_id,
          admit::Enforcer& workers, const health::HealthMonitor& health, AdminServer& site,
          OperatorState& state);

  peers::Mesh& mesh() { return mesh_; }
  void reconfigure();

  // As Enforcer::measure(), over all processes that answer in a moment.
  void measure(const config::Rule& rule, std::function<void(const admit::Impact&)> receive);
  // As OperatorState::settle(), on all processes. It gives instances_json(), with any
  // `save_problem` of the others.
  void settle(std::function<void(Json instances)> done);

  PeersReport describe() const;

 private:
  void spread(const Ledger& changes) override { mesh_.spread(changes.to_json()); }
  bool may_have_backend(const std::string& address) const override;
  std::vector<std::string> peers_to_remember() const override { return mesh_.learnt(); }

  Json state() override { return state_.ledger().to_json(); }
  peers::Vitals vitals() override;
  void on_state(const Json& state, int64_t shift) override {
    state_.merge(Ledger::from_json(state, shift));
  }
  void answer(const Json& question, std::function<void(Json)> reply) override;

  std::vector<std::string> backends() const;
  void share_rates();

  net::Loop& loop_;
  const config::Config& config_;
  admit::Enforcer& workers_;
  const health::HealthMonitor& health_;
  AdminServer& site_;
  OperatorState& state_;
  std::string file_rules_;  // a digest
  peers::Mesh mesh_;
  net::Timer ticker_;
  bool shares_rates_ = false;
};

}  // namespace kubefront::admin
