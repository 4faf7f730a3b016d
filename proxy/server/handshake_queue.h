#pragma once

#include "proxy/server/handshake_session.h"

namespace kubefront::server {

// One worker's unfinished handshakes. It bounds their number, and runs only a few in each turn.
class HandshakeQueue {
 public:
  HandshakeQueue(net::Loop& loop, const config::Limits& limits)
      : loop_(loop), limits_(limits), run_soon_(Callback::to<&HandshakeQueue::run>(this)) {}

  // The oldest makes room, so that idle connections cannot lock everyone else out.
  void add(HandshakeSession& session) {
    if (size_ >= limits_.handshakes) {
      log::warning("closed the oldest unfinished handshake: limits.handshakes is reached");
      by_age_.front().refuse(config::Limit::kHandshakes);
    }
    by_age_.push_back(session);
    ++size_;
  }

  void remove(HandshakeSession& session) {
    session.ListHook<ByAge>::unlink();
    session.ListHook<InHandshakeQueue>::unlink();
    --size_;
  }

  // Calls shake_hands() when established clients have had their turn.
  void wait_for_turn(HandshakeSession& session, bool has_begun) {
    loop_.defer(run_soon_);
    (has_begun ? begun_ : fresh_).push_back(session);
  }

 private:
  // A handshake costs as much as fifty requests, so a storm of them must not fill a turn. This is
  // a time, since a client chooses how long its certificates take to check.
  static constexpr Duration kTimePerTurn = 2ms;

  // Those that have begun hold memory, so two of them go for each new one. Neither kind starves.
  void run() {
    const TimePoint end = Clock::now() + kTimePerTurn;
    while (!begun_.empty() || !fresh_.empty()) {
      if (Clock::now() >= end) return loop_.defer_to_next_turn(run_soon_);
      auto& queue = begun_.empty() || (!fresh_.empty() && ++turns_ % 3 == 0) ? fresh_ : begun_;
      HandshakeSession& next = queue.front();
      queue.pop_front();
      next.shake_hands();
    }
  }

  net::Loop& loop_;
  const config::Limits& limits_;
  net::Task run_soon_;
  IntrusiveList<HandshakeSession, ByAge> by_age_;
  IntrusiveList<HandshakeSession, InHandshakeQueue> fresh_;
  IntrusiveList<HandshakeSession, InHandshakeQueue> begun_;
  size_t turns_ = 0;
  size_t size_ = 0;
};

}  // namespace kubefront::server
