#pragma once

#include <mutex>

#include "proxy/base/recent_map.h"
#include "proxy/base/token_bucket.h"
#include "proxy/request/principal.h"

namespace kubefront::request {

// The users of the tokens that have been reviewed, by digest and in bounded space. All workers
// share it, so that each token is reviewed once and the reviews have one pace. A connection keeps
// the name that it has found here, so a named token takes no lock.
class TokenNames {
 public:
  static constexpr double kReviewsPerSecond = 50;

  enum class Turn : uint8_t {
    kNow,        // call end_review() later
    kNotNeeded,  // it is named, under review, or its last review failed too lately
    kLater,      // the pace allows none
  };

  // Names an unnamed token if it can. Returns true if a review that runs now may yet do so.
  bool resolve(Principal& principal);
  Turn begin_review(const tls::Sha256& token, TimePoint now);
  // For a request that waits. It has no pace, and no pause after a failure. kLater means that
  // another review of the token runs.
  Turn begin_awaited_review(const tls::Sha256& token, TimePoint now);
  // Without a `user`, there is no other review until `retry_at`.
  void end_review(const tls::Sha256& token, UserPtr user, TimePoint retry_at, bool refused = false);
  void forget(const tls::Sha256& token);
  // Call now and then.
  void expire(TimePoint now);
  size_t size() const;

 private:
  static constexpr TimePoint kUnderReview = TimePoint::max();
  static constexpr size_t kBytesPerHalf = size_t{8} << 20;

  struct Entry {
    UserPtr user;
    TimePoint retry_at;
    bool refused = false;
  };

  void put(const tls::Sha256& token, Entry entry);

  mutable std::mutex mutex_;
  RecentMap<tls::Sha256, Entry, tls::DigestHash> entries_{kBytesPerHalf};
  TokenBucket pace_;
};

}  // namespace kubefront::request
