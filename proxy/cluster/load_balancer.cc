#include "proxy/cluster/load_balancer.h"

#include <algorithm>

namespace kubefront::cluster {

Host* LoadBalancer::pick(const Hosts& hosts, const PickContext& context) {
  gather_candidates(hosts, context.tried);
  if (candidates_.empty()) return nullptr;
  if (context.preferred) {
    for (Host* host : candidates_) {
      if (host->slot() == context.preferred) return host;
    }
  }
  if (context.history_since) keep_those_with_history(*context.history_since);
  return candidates_.size() == 1 ? candidates_.front() : pick_by_load_and_share(context.work);
}

void LoadBalancer::gather_candidates(const Hosts& hosts, uint64_t tried) {
  candidates_.clear();
  for (const bool despite_trouble : {false, true}) {
    for (const std::unique_ptr<Host>& host : hosts) {
      if (host->status().usable && (tried & host->bit()) == 0 &&
          (despite_trouble || !host->in_trouble())) {
        candidates_.push_back(host.get());
      }
    }
    if (!candidates_.empty()) return;
  }
}

// Failing that, keeps the one that has been up longest.
void LoadBalancer::keep_those_with_history(TimePoint since) {
  TimePoint earliest = TimePoint::max();
  for (const Host* host : candidates_) earliest = std::min(earliest, host->status().restarted_at);
  std::erase_if(candidates_, [&](const Host* host) {
    return host->status().restarted_at > std::max(since, earliest);
  });
}

Host* LoadBalancer::pick_by_load_and_share(upstream::Work work) {
  Duration best_latency = Duration::max();
  for (Host* host : candidates_) {
    best_latency = std::min(best_latency, host->weight().typical_latency());
  }
  double best_share = 0;
  for (Host* host : candidates_) best_share = std::max(best_share, share_of(*host, best_latency));

  const size_t turn = turns_[static_cast<size_t>(work)]++ % candidates_.size();
  std::rotate(candidates_.begin(), candidates_.begin() + static_cast<ptrdiff_t>(turn),
              candidates_.end());
  for (;;) {
    const auto least = std::min_element(
        candidates_.begin(), candidates_.end(),
        [&](Host* a, Host* b) { return a->compared_load(work) < b->compared_load(work); });
    const double share = share_of(**least, best_latency);
    if (share >= best_share || (*least)->weight().takes_its_turn(share / best_share)) {
      return *least;
    }
    candidates_.erase(least);
  }
}

double LoadBalancer::share_of(Host& host, Duration best_latency) const {
  const Duration ramp = settings_.slow_start;
  const Duration back_for = loop_.now() - host.status().returned_at;
  const double warmth = back_for >= ramp ? 1.0
                                         : static_cast<double>(back_for.count()) /
                                               static_cast<double>(ramp.count() + 1);
  return std::max(upstream::AdaptiveWeight::kMinShare, warmth * host.weight().share(best_latency));
}

}  // namespace kubefront::cluster
