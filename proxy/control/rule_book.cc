#include "proxy/control/rule_book.h"

#include <algorithm>

namespace kubefront::control {

using observe::RuleReport;

bool RuleBook::update(const std::vector<CommandRule>& commands,
                      const std::vector<config::Rule>& file) {
  std::vector<RuleReport> next;
  next.reserve(commands.size() + file.size());
  for (const CommandRule& each : commands) {
    next.push_back(
        {activate(each.rule, rules::Origin::kCommand), each.by, each.created, each.expires});
  }
  // Among throttles the newest wins, so that a second command takes effect.
  std::ranges::reverse(next);
  std::stable_partition(next.begin(), next.end(),
                        [](const RuleReport& each) { return each.active->rule().block; });
  for (const config::Rule& rule : file) next.push_back({activate(rule, rules::Origin::kFile)});
  const bool is_same =
      std::ranges::equal(next, reports_, {}, &RuleReport::active, &RuleReport::active);
  reports_ = std::move(next);
  return !is_same;
}

rules::RulePtr RuleBook::activate(const config::Rule& rule, rules::Origin origin) const {
  for (const RuleReport& known : reports_) {
    if (known.active->rule() == rule) return known.active;
  }
  return std::make_shared<rules::ActiveRule>(rule, origin);
}

rules::RuleSetPtr RuleBook::rule_set() const {
  if (reports_.empty()) return nullptr;
  std::vector<rules::RulePtr> actives(reports_.size());
  std::ranges::transform(reports_, actives.begin(), &RuleReport::active);
  return std::make_shared<rules::RuleSet>(std::move(actives));
}

}  // namespace kubefront::control
