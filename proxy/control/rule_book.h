#pragma once

#include "proxy/control/state_file.h"
#include "proxy/observe/report.h"
#include "proxy/rules/rule_set.h"

namespace kubefront::control {

// Puts the commands' rules and the file's in order. A rule that has not changed keeps its counts,
// and its throttle keeps what is open.
class RuleBook {
 public:
  // True if the workers need the new rule_set().
  bool update(const std::vector<CommandRule>& commands, const std::vector<config::Rule>& file);

  // Null if there are no rules.
  rules::RuleSetPtr rule_set() const;
  const std::vector<observe::RuleReport>& reports() const { return reports_; }

 private:
  rules::RulePtr activate(const config::Rule& rule, rules::Origin origin) const;

  std::vector<observe::RuleReport> reports_;
};

}  // namespace kubefront::control
