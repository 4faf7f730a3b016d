#pragma once

#include <functional>

#include "proxy/admit/recent_requests.h"
#include "proxy/admit/rule_set.h"

namespace kubefront::admit {

// The workers, as whoever keeps the rules sees them. Both members call back on the main thread.
class Enforcer {
 public:
  // Null for none. `done` follows when all that is open has been judged by them.
  virtual void set_rules(const RuleSetPtr& rules, std::function<void()> done) = 0;
  virtual void measure(const config::Match& match, std::function<void(Impact)> receive) = 0;

 protected:
  ~Enforcer() = default;
};

}  // namespace kubefront::admit
