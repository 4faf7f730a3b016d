#pragma once

#include "proxy/cluster/cluster_view.h"
#include "proxy/naming/review.h"
#include "proxy/naming/review_result.h"

namespace kubefront::naming {

// Asks the apiservers whose tokens these are, beside the requests. AwaitedName asks ahead of one.
//
// There is no queue of tokens. A request either gets a turn or does not, so the busiest tokens are
// named first, and none is held for longer than its review.
class TokenReviewer {
 public:
  TokenReviewer(cluster::ClusterView& cluster, request::TokenNames& names)
      : cluster_(cluster), names_(names) {}

  // Call only for a token that the apiserver has let in, so that made-up ones cause no review.
  // Does nothing for other callers. False if no review can start now, for this token or another.
  bool try_to_name(const request::RequestInfo& request);

  bool is_enabled() const { return cluster_.config().review_tokens; }
  // Names the token if any worker has had it reviewed.
  void recall_name(request::Principal& token) { names_.resolve(token); }

  const Counters<ReviewResult>& results() const { return results_; }

 private:
  friend class AwaitedName;

  ReviewResult conclude(request::Principal& token, int status, std::string_view body,
                        bool was_awaited = false);

  cluster::ClusterView& cluster_;
  request::TokenNames& names_;
  OwnerSet<Review> reviews_;
  Counters<ReviewResult> results_;
};

}  // namespace kubefront::naming
