#include "proxy/base/log_limiter.h"

#include <utility>

namespace kubefront::log {

std::optional<std::string> Limiter::Budget::spend(Time now) {
  if (held == 0 || (now != Time::max() && !limiter.take(now, {1, kBurst}))) return std::nullopt;
  if (held > 1) newest.add({{"suppressed", std::to_string(held - 1)}});
  held = 0;
  return newest.finish();
}

std::optional<std::string> Limiter::admit(std::string key, Line line, Time now) {
  if (budgets_.size() >= kMaxKeys && !budgets_.contains(key)) key.clear();
  Budget& budget = budgets_[std::move(key)];
  budget.newest = std::move(line);
  ++budget.held;
  return budget.spend(now);
}

std::vector<std::string> Limiter::release(Time now) {
  std::vector<std::string> lines;
  for (auto& [key, budget] : budgets_) {
    if (auto line = budget.spend(now)) lines.push_back(std::move(*line));
  }
  std::erase_if(budgets_, [now](const auto& entry) { return entry.second.limiter.is_idle(now); });
  return lines;
}

}  // namespace kubefront::log
