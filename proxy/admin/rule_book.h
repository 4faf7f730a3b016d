#pragma once

#include "proxy/admin/ledger.h"
#include "proxy/admin/report.h"
#include "proxy/admit/rule_set.h"

namespace kubefront::admin {

// Puts the commands' rules and the file's in order. A rule that has not changed keeps its counts,
// and its throttle keeps what is open.
class RuleBook {
 public:
  // True if the workers need the new rule_set().
  bool update(const std::vector<CommandRule>& commands, const std::vector<config::Rule>& file);

  // Null if there are no rules.
  admit::RuleSetPtr rule_set() const;
  const std::vector<RuleReport>& reports() const { return reports_; }

 private:
  std::vector<RuleReport> reports_;
};

}  // namespace kubefront::admin
