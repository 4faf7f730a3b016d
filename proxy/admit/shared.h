#pragma once

#include <mutex>

#include "proxy/admit/connection_limits.h"
#include "proxy/admit/list_queue.h"
#include "proxy/base/rate_limiter.h"
#include "proxy/request/token_table.h"

namespace kubefront::admit {

// A RateLimiter for all workers.
class SharedRate {
 public:
  explicit SharedRate(Rate rate) : rate_(rate) {}

  bool take(TimePoint now) {
    const std::lock_guard lock(mutex_);
    return limiter_.take(now, rate_);
  }

 private:
  const Rate rate_;
  std::mutex mutex_;
  RateLimiter limiter_;
};

// Admission's limits, each of which holds for the whole process and has a lock of its own.
struct Shared {
  void set_connection_limits(size_t entry, size_t own) {
    // Each worker calls this at each sweep, and a change walks the lines.
    const auto capacity = [](const auto& limit, const auto& /*line*/) { return limit.capacity; };
    if (entry_connections.read(capacity) == entry && own_connections.read(capacity) == own) return;
    entry_connections.change([entry](EntryConnections& limit) { limit.capacity = entry; });
    own_connections.change([own](OwnConnections& limit) { limit.capacity = own; });
  }

  request::TokenTable tokens;
  // For each token, one review runs at a time, and one watch goes ahead to prove it.
  Gate<Concurrency> reviews;
  Gate<Concurrency> proofs;
  SharedRate reviews_beside_requests{{.per_second = 50, .burst = 50}};
  // Of a token that one apiserver has rejected. It is low, since anyone can make such tokens up.
  SharedRate second_opinions{{.per_second = 5, .burst = 100}};

  ListQueue lists;
  Gate<EntryConnections> entry_connections;
  Gate<OwnConnections> own_connections;
};

using TokenTurn = Gate<Concurrency>::Ticket;

inline std::unique_ptr<TokenTurn> make_turn(Gate<Concurrency>& gate,
                                            const request::Principal& token) {
  return std::make_unique<TokenTurn>(gate, Concurrency::Need{{request::id_of(token.credential)}});
}

}  // namespace kubefront::admit
