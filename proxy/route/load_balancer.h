#pragma once

#include <span>
#include <vector>

#include "proxy/upstream/host.h"

namespace kubefront::route {

using upstream::Host;
using Hosts = std::vector<std::unique_ptr<Host>>;

struct PickContext {
  upstream::Work work = upstream::Work::kRequest;
  uint64_t tried = 0;                 // Host::bit() of those to leave out
  std::optional<unsigned> preferred;  // a Host::slot() to take if it can serve
  // A watch's position dates from then, so prefer a backend that has been up since.
  std::optional<TimePoint> history_since;
  std::span<const upstream::AdaptiveWeight> own_weights;   // this client's experience, by slot
  const std::vector<files::HostPort>* backends = nullptr;  // take one of these, if any can serve
  uint64_t avoided = 0;  // Host::bit() of those to take only if no other can serve
};

// One worker's choice among the backends: the least outstanding work, ties in turn. Workers need
// not share their counts, since each spreads its own work evenly.
class LoadBalancer {
 public:
  // Each worker has a `first_turn` of its own, or with many workers and few clients all would
  // choose the same backend.
  LoadBalancer(net::Loop& loop, const config::Health& settings, size_t first_turn)
      : loop_(loop), settings_(settings) {
    turns_.fill(first_turn);
  }

  // Null if no backend is left.
  Host* pick(const Hosts& hosts, const PickContext& context);

 private:
  void gather_candidates(const Hosts& hosts, uint64_t tried);
  void keep_those_named(const std::vector<files::HostPort>& backends);
  void keep_those_with_history(TimePoint since);
  Host* pick_by_load_and_share(const PickContext& context);
  double warmth_of(const Host& host) const;

  net::Loop& loop_;
  const config::Health& settings_;
  std::vector<Host*> candidates_;                     // working space of pick()
  std::array<size_t, upstream::kWorkCount> turns_{};  // by Work
};

}  // namespace kubefront::route
