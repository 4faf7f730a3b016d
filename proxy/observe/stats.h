#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "proxy/config/limit.h"
#include "proxy/exchange/retry_reason.h"
#include "proxy/upstream/backend.h"
#include "proxy/upstream/backend_stats.h"

namespace kubefront::observe {

using upstream::BackendStats;

// The users with the most requests lately, in bounded space.
class UserTally {
 public:
  // Allocates only for a user that it does not hold.
  void count(std::string_view user);
  void merge(const UserTally& other);
  // Called once a minute, so that old traffic fades.
  void decay();

  struct User {
    std::string name;
    uint64_t requests = 0;  // never more than the truth
  };
  std::vector<User> busiest(size_t at_most) const;
  uint64_t total() const { return total_; }

 private:
  static constexpr size_t kSets = 64;
  static constexpr size_t kWays = 4;
  static constexpr size_t kMaxNameBytes = 256;

  void add(std::string_view user, uint64_t requests);

  std::array<std::array<User, kWays>, kSets> sets_;
  uint64_t total_ = 0;
};

// A copy of one worker's counts, or the sum of such copies.
struct Stats {
  void merge(const Stats& other);

  std::map<std::string, BackendStats> backends;  // by address
  BackendStats local;                            // replies that we made ourselves
  Counters<exchange::RetryReason> retries;
  Counters<upstream::MoveReason> watch_resumptions;
  uint64_t watches_ended = 0;  // ended cleanly because they could not be resumed
  config::Refusals refusals;
  UserTally users;
  uint64_t connections_accepted = 0;
  size_t open_connections = 0;
  size_t buffered_bytes = 0;
};

}  // namespace kubefront::observe
