#include "proxy/upstream/balancer.h"

#include <algorithm>

namespace kubefront::upstream {
namespace {

// A watch that is busy proves its position within the first; bookmarks come by themselves within
// the second.
constexpr Duration kRefreshAfter = 500ms;
constexpr Duration kRefreshUntil = 2min;

}  // namespace

Pool* Balancer::pick(const Wish& wish) {
  gather_candidates(wish);
  if (candidates_.empty()) return nullptr;
  if (wish.preferred) {
    for (Pool* pool : candidates_) {
      if (pool->slot() == wish.preferred) return pool;
    }
  }
  if (wish.history_since) keep_those_with_history(*wish.history_since);
  return candidates_.size() == 1 ? candidates_.front() : pick_by_load_and_share(wish.work);
}

void Balancer::gather_candidates(const Wish& wish) {
  candidates_.clear();
  for (const bool despite_trouble : {false, true}) {
    for (const std::unique_ptr<Pool>& pool : pools_) {
      if (pool->standing().usable && (wish.tried & pool->bit()) == 0 &&
          (despite_trouble || !pool->in_trouble())) {
        candidates_.push_back(pool.get());
      }
    }
    if (!candidates_.empty()) return;
  }
}

// Failing that, keeps the one that has been up longest.
void Balancer::keep_those_with_history(TimePoint since) {
  TimePoint earliest = TimePoint::max();
  for (const Pool* pool : candidates_) earliest = std::min(earliest, pool->standing().restarted_at);
  std::erase_if(candidates_, [&](const Pool* pool) {
    return pool->standing().restarted_at > std::max(since, earliest);
  });
}

Pool* Balancer::pick_by_load_and_share(Work work) {
  Duration best_latency = Duration::max();
  for (Pool* pool : candidates_) {
    best_latency = std::min(best_latency, pool->reputation().typical_latency());
  }
  double best_share = 0;
  for (Pool* pool : candidates_) best_share = std::max(best_share, share_of(*pool, best_latency));

  const size_t turn = turns_[static_cast<size_t>(work)]++ % candidates_.size();
  std::rotate(candidates_.begin(), candidates_.begin() + static_cast<ptrdiff_t>(turn),
              candidates_.end());
  for (;;) {
    const auto least =
        std::min_element(candidates_.begin(), candidates_.end(),
                         [&](Pool* a, Pool* b) { return a->weight_of(work) < b->weight_of(work); });
    const double share = share_of(**least, best_latency);
    if (share >= best_share || (*least)->reputation().takes_its_turn(share / best_share)) {
      return *least;
    }
    candidates_.erase(least);
  }
}

double Balancer::share_of(Pool& pool, Duration best_latency) const {
  const Duration ramp = environment_.config.health.slow_start;
  const Duration back_for = environment_.loop.now() - pool.standing().returned_at;
  const double warmth = back_for >= ramp ? 1.0
                                         : static_cast<double>(back_for.count()) /
                                               static_cast<double>(ramp.count() + 1);
  return std::max(Reputation::kMinShare, warmth * pool.reputation().share(best_latency));
}

bool Balancer::can_serve(unsigned slot) const {
  return std::any_of(pools_.begin(), pools_.end(), [&](const auto& pool) {
    return pool->slot() == slot && pool->standing().usable && !pool->in_trouble();
  });
}

bool Balancer::has_other_than(const Pool& pool) const {
  return std::any_of(pools_.begin(), pools_.end(), [&](const auto& other) {
    return other.get() != &pool && other->standing().usable;
  });
}

std::optional<TimePoint> Balancer::history_elsewhere(const Pool& pool) const {
  TimePoint earliest = TimePoint::max();
  for (const std::unique_ptr<Pool>& other : pools_) {
    if (other.get() != &pool && other->standing().usable) {
      earliest = std::min(earliest, other->standing().restarted_at);
    }
  }
  if (earliest == TimePoint::max() || earliest == kLongAgo) return std::nullopt;
  return earliest;
}

void Balancer::update(const Roster& roster) {
  versions_differ_ = roster.versions_differ;
  const auto is = [](const Standing& a, const Standing& b) {
    return a.backend->label() == b.backend->label();
  };
  for (const std::unique_ptr<Pool>& pool : pools_) {
    const auto listed =
        std::find_if(roster.backends.begin(), roster.backends.end(),
                     [&](const Standing& one) { return is(one, pool->standing()); });
    pool->update(listed != roster.backends.end()
                     ? *listed
                     : Standing{.backend = pool->standing().backend,
                                .evacuate = observe::MoveReason::kRemoved});
  }
  for (const Standing& standing : roster.backends) {
    if (std::none_of(pools_.begin(), pools_.end(),
                     [&](const auto& pool) { return is(standing, pool->standing()); })) {
      pools_.push_back(std::make_unique<Pool>(environment_, stats_, standing, free_slot()));
    }
  }
  // Only now, so that what is evicted sees every backend's new standing.
  for (const std::unique_ptr<Pool>& pool : pools_) {
    if (pool->standing().evacuate) pool->sweep();
  }
}

unsigned Balancer::free_slot() const {
  unsigned slot = 0;
  while (std::any_of(pools_.begin(), pools_.end(),
                     [&](const auto& pool) { return pool->slot() == slot; })) {
    ++slot;
  }
  return slot;
}

void Balancer::sweep() {
  const TimePoint now = environment_.loop.now();
  for (const std::unique_ptr<Pool>& pool : pools_) {
    pool->sweep();
    const std::optional<TimePoint> history = history_elsewhere(*pool);
    if (history && pool->standing().usable && now - *history > kRefreshAfter &&
        now - *history < kRefreshUntil) {
      pool->evict(observe::MoveReason::kRefresh);
    }
  }
  for (std::unique_ptr<Pool>& pool : pools_) {
    if (pool->standing().evacuate != observe::MoveReason::kRemoved || !pool->idle()) continue;
    pool->retire_links();
    pool->close_links("the backend was removed");
    stats_.backends.erase(pool->standing().backend->label());
    environment_.loop.dispose(std::move(pool));
  }
  std::erase(pools_, nullptr);
}

}  // namespace kubefront::upstream
