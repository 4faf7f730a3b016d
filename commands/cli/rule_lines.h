#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace kubefront::cli {

// A row of `rules` in the proxy's JSON.
struct RuleStatus {
  std::string name, origin, action, selectors, by;
  int64_t expires = 0;
  uint64_t matched = 0, delayed = 0, refused = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RuleStatus, name, origin, action, selectors, by, expires,
                                   matched, delayed, refused)

// A heading, then a printable line for each rule. None if there is no rule.
std::vector<std::string> rule_table(const std::vector<RuleStatus>& rules, int64_t now);

}  // namespace kubefront::cli
