#pragma once

#include "proxy/rules/active_rule.h"

namespace kubefront::rules {

// What the rules say of one request.
struct Decision {
  // The verdict depends on the name of its token, so nothing below counts yet.
  bool needs_name = false;
  // With the name that its token lacks, it might be blocked where it is not, or the reverse.
  bool is_block_in_doubt = false;
  RulePtr rule;  // null if none matches
  Fit fit = Fit::kNo;
  RulePtr backends;  // the rule whose backends it prefers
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
    bool was_named_ = false;
    std::vector<Entry> entries_;
  };

  enum class Purpose : uint8_t {
    kFirstLook,  // it may ask for a name, and then counts nothing
    kFinal,
    kRecheck,  // of a request that is open already, so it counts nothing
  };

  explicit RuleSet(std::vector<RulePtr> rules);

  Decision decide(const request::RequestInfo& request, Candidates& candidates,
                  Purpose purpose) const;
  // For passthrough mode. Null if no rule matches.
  RulePtr decide_connection(std::string_view ip, Purpose purpose) const;

  const std::vector<RulePtr>& rules() const { return rules_; }
  bool blocks_by_name() const { return blocks_by_name_; }

 private:
  void refresh(Candidates& candidates, const request::RequestInfo& request,
               bool impersonating) const;

  const std::vector<RulePtr> rules_;
  const uint64_t generation_;
  const bool blocks_by_name_;
};

using RuleSetPtr = std::shared_ptr<const RuleSet>;

}  // namespace kubefront::rules
