#include "commands/cli/rule_lines.h"

#include "commands/cli/table.h"

namespace kubefront::cli {

std::vector<std::string> rule_table(const std::vector<RuleStatus>& rules, int64_t now) {
  if (rules.empty()) return {};
  std::vector<Row> rows{{"MATCHED", "DELAYED", "REFUSED", "RULE", "ACTION", "ENDS", "BY", "MATCH"}};
  for (const RuleStatus& rule : rules) {
    rows.push_back(
        {std::to_string(rule.matched), std::to_string(rule.delayed), std::to_string(rule.refused),
         rule.name, rule.action, rule.expires > 0 ? "in " + rough_duration(rule.expires - now) : "",
         rule.origin == "file" ? "(file)" : rule.by.substr(0, rule.by.find(" (")), rule.selectors});
  }
  return format_table(std::move(rows), 3);
}

}  // namespace kubefront::cli
