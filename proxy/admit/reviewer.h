#pragma once

#include "proxy/admit/review.h"
#include "proxy/admit/rule_set.h"

namespace kubefront::admit {

// Decides when one worker has a token reviewed: beside its requests, or ahead of one.
//
// Reviews beside requests have no queue. A request either gets a turn or does not, so the busiest
// tokens are named first.
class Reviewer {
 public:
  Reviewer(route::ClusterView& cluster, Shared& shared, const RuleSetPtr& rules)
      : cluster_(cluster), shared_(shared), rules_(rules) {}

  // Starts a review beside the request if one is due. Only a token that an apiserver has accepted
  // gets one, so that made-up ones cause none. False if the pace allows none now.
  bool try_to_name(const request::RequestInfo& request);

  // Whether a new request must wait for a review. `needs_name`: its verdict depends on the name.
  bool must_await(const request::Principal& token, bool needs_name) const;
  // Its first review has not ended yet.
  bool will_name(const request::Principal& token) const;
  // No review could change what we know of it.
  static bool is_settled(const request::Principal& token) {
    return !token.is_readable_token() || (token.is_local_account && token.user);
  }

 private:
  bool is_due(const request::Principal& token) const;
  bool is_enabled() const { return cluster_.config().review_tokens; }

  route::ClusterView& cluster_;
  Shared& shared_;
  const RuleSetPtr& rules_;
  OwnerSet<Review> reviews_;
};

}  // namespace kubefront::admit
