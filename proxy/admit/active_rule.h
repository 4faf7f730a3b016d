#pragma once

#include <atomic>

#include "proxy/admit/doubt.h"
#include "proxy/admit/matching.h"
#include "proxy/admit/throttle.h"
#include "proxy/request/local_reply.h"

namespace kubefront::admit {

enum class Origin : uint8_t { kCommand, kFile };

// A rule in force, with what it has done. All workers share it, and it outlives a reload that
// leaves the rule as it is.
class ActiveRule {
 public:
  struct Tally {
    std::atomic<uint64_t> matched{0};
    std::atomic<uint64_t> delayed{0};
    std::atomic<uint64_t> refused{0};  // or ended; if it only counts, those that would have been
  };

  ActiveRule(config::Rule rule, Origin origin);

  const config::Rule& rule() const { return rule_; }
  Origin origin() const { return origin_; }
  Tally& counts() { return counts_; }
  Throttle& throttle() { return *throttle_; }
  // Requests with the same key share a rate and a concurrency. `fit` is that of the caller.
  uint64_t throttle_key(const request::Caller& caller, Fit fit) const;

  // These two count the refusal too.
  request::LocalReply refuse();
  // For a caller that the rule may or may not be meant for.
  request::LocalReply refuse_in_doubt(const request::Principal& token, Fit fit, const Doubt& doubt,
                                      TimePoint now);
  // Null unless a doubt that the operator can end has got a request refused lately.
  const Doubt* recent_doubt(TimePoint now) const;

 private:
  const config::Rule rule_;
  const Origin origin_;
  std::optional<Throttle> throttle_;
  Tally counts_;
  std::atomic<const Doubt*> doubt_ = nullptr;
  std::atomic<TimePoint> doubted_at_ = kLongAgo;
};

using RulePtr = std::shared_ptr<ActiveRule>;

}  // namespace kubefront::admit
