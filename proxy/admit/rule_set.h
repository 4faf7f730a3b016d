#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>
#include <vector>

#include "proxy/admit/active_rule.h"

namespace kubefront::admit {

// What the rules say of one request, with what is known of its caller now.
struct Decision {
  bool blocks() const { return rule && rule->rule().block; }
  // Call once for each request.
  void count(const request::RequestInfo& request) const;

  RulePtr rule;  // null if none matches
  Fit fit = Fit::kNo;
  RulePtr backends;  // the rule whose backends it prefers
  boost::container::small_vector<std::pair<ActiveRule*, Fit>, 4> trials;  // rules that only count

  // The name of its token could change the above.
  bool needs_name = false;
  // With that name this block might apply where it does not, or the reverse.
  RulePtr block_in_doubt;
};

// The rules in force, in order: the commands' blocks, their throttles, then the file's. Immutable.
class RuleSet {
 public:
  // Which rules one connection's caller fits, so that a request need only look at those.
  class Candidates {
   private:
    friend class RuleSet;

    struct Entry {
      uint32_t index;
      Fit fit;
    };

    uint64_t generation_ = 0;
    request::PrincipalPtr principal_;
    request::UserPtr user_;
    bool was_local_account_ = false;
    std::vector<Entry> entries_;
  };

  explicit RuleSet(std::vector<RulePtr> rules);

  Decision decide(const request::RequestInfo& request, Candidates& candidates) const;
  // For passthrough mode. Null if no rule matches. Only a connection that `is_new` is counted.
  RulePtr decide_connection(std::string_view ip, bool is_new) const;

  const std::vector<RulePtr>& rules() const { return rules_; }
  bool names_someone() const { return names_a_user_ || names_a_group_; }
  bool names_a_group() const { return names_a_group_; }

 private:
  void refresh(Candidates& candidates, const request::RequestInfo& request) const;

  const std::vector<RulePtr> rules_;
  const uint64_t generation_;
  const bool names_a_user_;
  const bool names_a_group_;
};

using RuleSetPtr = std::shared_ptr<const RuleSet>;

}  // namespace kubefront::admit
