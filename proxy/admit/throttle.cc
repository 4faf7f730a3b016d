#include "proxy/admit/throttle.h"

#include <algorithm>
#include <cmath>

namespace kubefront::admit {
namespace {

// A request that will be refused waits this long too, which slows a client that ignores
// Retry-After.
constexpr Duration kThrottleHold = 1s;

// Max-min fairness, for one who would take everything.
double fair_part(double whole, std::vector<double> others) {
  std::ranges::sort(others);
  auto sharers = static_cast<double>(others.size() + 1);
  for (const double asked : others) {
    if (asked >= whole / sharers) break;
    whole -= asked;
    --sharers;
  }
  return whole / sharers;
}

}  // namespace

Throttle::Permit::Permit(Throttle& throttle, uint64_t key, TimePoint now)
    : throttle_(throttle), key_(key), deadline_(now + kThrottleHold) {
  if (throttle.settings_.concurrent > 0) place_.emplace(throttle.places_, Concurrency::Need{{key}});
}

bool Throttle::Permit::enter(TimePoint now, const Wait* wait) {
  if (!has_asked_for_turn_ && (!place_ || place_->enter(wait))) {
    has_asked_for_turn_ = true;
    turn_ = throttle_.book_turn(key_, now, deadline_);
    if (!turn_) place_.reset();
  }
  return turn_ && *turn_ <= now;
}

std::optional<TimePoint> Throttle::book_turn(uint64_t key, TimePoint now, TimePoint latest) {
  constexpr size_t kMaxKeys = 65536;
  constexpr uint64_t kOverflow = 0;
  if (settings_.rate == 0) return now;

  const std::lock_guard lock(mutex_);
  if (now - swept_at_ >= 1s) {
    swept_at_ = now;
    std::erase_if(flows_, [&](const auto& entry) {
      return entry.second.limiter.is_idle(now) && !is_worth_telling(demand_of(entry.second, now));
    });
  }
  Flow& flow = flows_[flows_.size() < kMaxKeys || flows_.contains(key) ? key : kOverflow];
  // More than the whole rate means no more to the others, and would take longer to fade.
  flow.demand = std::min(settings_.rate, demand_of(flow, now) + 1 / window());
  flow.asked_at = now;

  const auto share = shares_.find(key);
  const double per_second = share != shares_.end() ? share->second : settings_.rate;
  const Rate rate{per_second, per_second};
  const TimePoint turn = flow.limiter.next_turn(now, rate);
  if (turn > latest) return std::nullopt;
  flow.limiter.book(now, rate);
  return turn;
}

double Throttle::demand_of(const Flow& flow, TimePoint now) const {
  const double age = std::max(0.0, std::chrono::duration<double>(now - flow.asked_at).count());
  return flow.demand * std::exp(-age / window());
}

Throttle::Demand Throttle::demand(TimePoint now) {
  constexpr size_t kMostKeys = 256;
  Demand heaviest;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, flow] : flows_) {
      if (const double asked = demand_of(flow, now); is_worth_telling(asked))
        heaviest.emplace_back(key, asked);
    }
  }
  if (heaviest.size() > kMostKeys) {
    std::ranges::nth_element(heaviest, heaviest.begin() + kMostKeys, std::greater(),
                             &Demand::value_type::second);
    heaviest.resize(kMostKeys);
  }
  return heaviest;
}

void Throttle::share_rate_with(const std::vector<const Demand*>& others) {
  std::unordered_map<uint64_t, std::vector<double>> by_key;
  for (const Demand* other : others) {
    for (const auto& [key, asked] : *other) by_key[key].push_back(std::max(0.0, asked));
  }
  std::unordered_map<uint64_t, double> shares;
  for (auto& [key, demands] : by_key) shares[key] = fair_part(settings_.rate, std::move(demands));
  const std::lock_guard lock(mutex_);
  shares_.swap(shares);
}

}  // namespace kubefront::admit
