#pragma once

#include "proxy/route/load_balancer.h"
#include "proxy/route/pacer.h"

namespace kubefront::route {

// What all workers' views have in common.
struct Shared {
  Pace pace;
  std::atomic<size_t> views = 0;
};

// One worker's side of a Cluster: a Host for each backend, and the choice among them.
class ClusterView {
 public:
  ClusterView(upstream::Connector& connector, Shared& shared);

  void update(const upstream::BackendSet& set);
  // If it has changed, new requests use new connections, and watches move to them.
  void use_tls(std::shared_ptr<const upstream::BackendTls> tls);
  // This process is going: from now on watches are told to leave, and end rather than move.
  void begin_shutdown() { shutting_down_ = true; }
  // Call a few times a second.
  void sweep();

  // Null if no backend is left.
  Host* pick(const PickContext& context) { return balancer_.pick(hosts_, context); }
  // Null if it has gone.
  Host* host_in(unsigned slot) const;
  Host* host_of(const upstream::Backend& backend) const;
  bool can_serve(unsigned slot) const;
  // Whether the process that the backend in `slot` had at `time` may be gone.
  bool was_interrupted(unsigned slot, TimePoint time) const;
  bool has_other_than(const Host& host) const;
  // If every other backend has restarted, the earliest time at which one did. A watch on `host`
  // whose position is older has nowhere to go.
  std::optional<TimePoint> history_elsewhere(const Host& host) const;
  // How long no backend has been usable.
  Duration outage() const { return outage_began_ ? loop().now() - *outage_began_ : 0s; }
  bool versions_differ() const { return versions_differ_; }
  bool is_shutting_down() const { return shutting_down_; }

  const Hosts& hosts() const { return hosts_; }
  // The worker's.
  Counts& counts() { return counts_; }
  const Counts& counts() const { return counts_; }
  Pacer& pacer() { return pacer_; }
  net::Loop& loop() const { return connector_.loop(); }
  const config::Config& config() const { return connector_.config(); }

 private:
  unsigned free_slot() const;

  upstream::Connector& connector_;
  Counts counts_;
  Hosts hosts_;
  LoadBalancer balancer_;
  Pacer pacer_;
  std::optional<TimePoint> outage_began_;
  bool versions_differ_ = false;
  bool shutting_down_ = false;
};

}  // namespace kubefront::route
