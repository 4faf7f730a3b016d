#pragma once

#include <atomic>

#include "proxy/request/local_reply.h"
#include "proxy/rules/matching.h"
#include "proxy/rules/throttle.h"

namespace kubefront::rules {

enum class Origin : uint8_t { kCommand, kFile };

// A rule in force, with what it has done. All workers share it, and it outlives a reload that
// leaves the rule as it is.
class ActiveRule {
 public:
  struct Counts {
    std::atomic<uint64_t> matched{0};
    std::atomic<uint64_t> delayed{0};
    std::atomic<uint64_t> refused{0};  // or ended; if it only counts, those that would have been
  };

  ActiveRule(config::Rule rule, Origin origin);

  const config::Rule& rule() const { return rule_; }
  Origin origin() const { return origin_; }
  Counts& counts() { return counts_; }
  Throttle& throttle() { return *throttle_; }
  // Whose rate and concurrency a request uses. `fit` is that of its caller.
  ClientId payer_for(const Who& who, Fit fit) const;
  // Counts it too. The reply views this rule.
  request::LocalReply refuse();

 private:
  const config::Rule rule_;
  const Origin origin_;
  const std::string refusal_;
  std::optional<Throttle> throttle_;
  Counts counts_;
};

using RulePtr = std::shared_ptr<ActiveRule>;

}  // namespace kubefront::rules
