#pragma once

#include <mutex>

#include "proxy/server/handshake_session.h"

namespace kubefront::server {

// The unfinished handshakes of all workers. When there are too many the oldest makes way, so that
// idle connections cannot lock everyone else out.
class Handshakes {
 public:
  void add(HandshakeSession& session, size_t limit) {
    const std::lock_guard lock(mutex_);
    by_age_.push_back(session);
    for (++size_; size_ > limit; --size_) {
      by_age_.front().evict();
      by_age_.pop_front();
    }
  }

  void remove(HandshakeSession& session) {
    const std::lock_guard lock(mutex_);
    if (session.ListHook<ByAge>::is_linked()) --size_;
    session.ListHook<ByAge>::unlink();
  }

 private:
  std::mutex mutex_;
  IntrusiveList<HandshakeSession, ByAge> by_age_;
  size_t size_ = 0;
};

// One worker's unfinished handshakes. It runs only a few in each turn.
class HandshakeQueue {
 public:
  HandshakeQueue(net::Loop& loop, const config::Limits& limits, Handshakes& all)
      : loop_(loop),
        limits_(limits),
        all_(all),
        run_soon_(Callback::to<&HandshakeQueue::run>(this)) {}

  void add(HandshakeSession& session) { all_.add(session, limits_.handshakes); }
  void remove(HandshakeSession& session) {
    all_.remove(session);
    session.ListHook<InHandshakeQueue>::unlink();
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
  Handshakes& all_;
  net::Task run_soon_;
  IntrusiveList<HandshakeSession, InHandshakeQueue> fresh_;
  IntrusiveList<HandshakeSession, InHandshakeQueue> begun_;
  size_t turns_ = 0;
};

}  // namespace kubefront::server
