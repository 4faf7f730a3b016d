#include "proxy/admin/rule_book.h"

#include <algorithm>
#include <unordered_map>

namespace kubefront::admin {

bool RuleBook::update(const std::vector<CommandRule>& commands,
                      const std::vector<config::Rule>& file) {
  std::unordered_map<std::string_view, admit::RulePtr> known;
  for (const RuleReport& each : reports_) known[each.active->rule().name] = each.active;
  const auto activate = [&](const config::Rule& rule, admit::Origin origin) {
    const auto found = known.find(rule.name);
    if (found != known.end() && found->second->rule() == rule) return found->second;
    return std::make_shared<admit::ActiveRule>(rule, origin);
  };

  std::vector<RuleReport> next;
  next.reserve(commands.size() + file.size());
  for (const CommandRule& each : commands) {
    next.push_back(
        {activate(each.rule, admit::Origin::kCommand), each.by, each.created, each.expires});
  }
  // Among throttles the newest wins, so that a second command takes effect.
  std::ranges::reverse(next);
  std::stable_partition(next.begin(), next.end(),
                        [](const RuleReport& each) { return each.active->rule().block; });
  for (const config::Rule& rule : file) next.push_back({activate(rule, admit::Origin::kFile)});
  const bool is_same =
      std::ranges::equal(next, reports_, {}, &RuleReport::active, &RuleReport::active);
  reports_ = std::move(next);
  return !is_same;
}

admit::RuleSetPtr RuleBook::rule_set() const {
  if (reports_.empty()) return nullptr;
  std::vector<admit::RulePtr> actives(reports_.size());
  std::ranges::transform(reports_, actives.begin(), &RuleReport::active);
  return std::make_shared<admit::RuleSet>(std::move(actives));
}

}  // namespace kubefront::admin
