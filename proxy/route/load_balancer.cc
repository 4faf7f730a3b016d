#include "proxy/route/load_balancer.h"

#include <algorithm>

namespace kubefront::route {

Host* LoadBalancer::pick(const Hosts& hosts, const PickContext& context) {
  gather_candidates(hosts, context.tried);
  if (candidates_.empty()) return nullptr;
  const auto is_avoided = [&](const Host* host) { return (context.avoided & host->bit()) != 0; };
  if (!std::ranges::all_of(candidates_, is_avoided)) std::erase_if(candidates_, is_avoided);
  if (context.backends != nullptr) keep_those_named(*context.backends);
  if (context.preferred) {
    for (Host* host : candidates_) {
      if (host->slot() == context.preferred) return host;
    }
  }
  if (context.history_since) keep_those_with_history(*context.history_since);
  return candidates_.size() == 1 ? candidates_.front() : pick_by_load_and_share(context);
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

void LoadBalancer::keep_those_named(const std::vector<files::HostPort>& backends) {
  const auto is_other = [&](const Host* host) {
    return std::ranges::none_of(backends, [host](const files::HostPort& backend) {
      const std::string named = backend.to_string();
      return named == host->status().name || named == host->label();
    });
  };
  if (!std::ranges::all_of(candidates_, is_other)) std::erase_if(candidates_, is_other);
}

// Failing that, keeps the one that has been up longest.
void LoadBalancer::keep_those_with_history(TimePoint since) {
  TimePoint earliest = TimePoint::max();
  for (const Host* host : candidates_) earliest = std::min(earliest, host->status().restarted_at);
  std::erase_if(candidates_, [&](const Host* host) {
    return host->status().restarted_at > std::max(since, earliest);
  });
}

Host* LoadBalancer::pick_by_load_and_share(const PickContext& context) {
  using upstream::AdaptiveWeight;
  const auto own_weight = [&](const Host* host) {
    return host->slot() < context.own_weights.size() ? context.own_weights[host->slot()]
                                                     : AdaptiveWeight();
  };
  Duration best_common = Duration::max();
  Duration best_own = Duration::max();
  for (Host* host : candidates_) {
    best_common = std::min(best_common, host->weight().get().typical_latency());
    best_own = std::min(best_own, own_weight(host).typical_latency());
  }
  const auto share_of = [&](Host* host) {
    const double weight =
        std::min(host->weight().get().share(best_common), own_weight(host).share(best_own));
    return std::max(AdaptiveWeight::kMinShare, warmth_of(*host) * weight);
  };
  double best_share = 0;
  for (Host* host : candidates_) best_share = std::max(best_share, share_of(host));

  const upstream::Work work = context.work;
  const size_t turn = turns_[static_cast<size_t>(work)]++ % candidates_.size();
  std::rotate(candidates_.begin(), candidates_.begin() + static_cast<ptrdiff_t>(turn),
              candidates_.end());
  // Other workers change the weights meanwhile, so it may be that none has `best_share` any more.
  while (candidates_.size() > 1) {
    const auto least = std::min_element(
        candidates_.begin(), candidates_.end(),
        [&](Host* a, Host* b) { return a->compared_load(work) < b->compared_load(work); });
    const double share = share_of(*least);
    if (share >= best_share || (*least)->takes_its_turn(share / best_share)) {
      return *least;
    }
    candidates_.erase(least);
  }
  return candidates_.front();
}

double LoadBalancer::warmth_of(const Host& host) const {
  const Duration ramp = settings_.slow_start;
  const Duration back_for = loop_.now() - host.status().returned_at;
  if (back_for >= ramp) return 1;
  return static_cast<double>(back_for.count()) / static_cast<double>(ramp.count() + 1);
}

}  // namespace kubefront::route
