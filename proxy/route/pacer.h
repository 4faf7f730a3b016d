#pragma once

#include <array>
#include <mutex>

#include "proxy/base/rate_limiter.h"
#include "proxy/net/loop.h"

namespace kubefront::route {

// Something that waits for its turn. Unlinking it withdraws it.
class Paced : public ListHook<Paced> {
 public:
  virtual void on_turn() = 0;

 protected:
  ~Paced() = default;
};

enum class Urgency : uint8_t {
  kStalled,      // its client gets no events meanwhile
  kLeaving,      // it still works where it is
  kPrecaution,   // at a tenth of the rate
  kReadmission,  // at another tenth
  kCount
};

// The rate at which the whole process moves watches.
class Pace {
 public:
  void set_rate(double per_second);
  // After an upgrade, each worker adds the watches and tunnels that it must send to the new
  // process.
  void add_to_handover(size_t count);
  bool take_turn(Urgency urgency, TimePoint now);

 private:
  std::mutex mutex_;
  std::array<RateLimiter, 3> limiters_;
  double per_second_ = 1;
  size_t to_hand_over_ = 0;
};

// Spreads out what thousands of one worker's watches would otherwise do at once.
class Pacer {
 public:
  Pacer(net::Loop& loop, Pace& pace)
      : loop_(loop), pace_(pace), timer_(loop, Callback::to<&Pacer::run>(this)) {}

  // Never calls back at once. Replaces an earlier place in a queue.
  void enqueue(Paced& paced, Urgency urgency, bool at_front = false);

 private:
  void run();

  net::Loop& loop_;
  Pace& pace_;
  net::Timer timer_;
  std::array<IntrusiveList<Paced>, static_cast<size_t>(Urgency::kCount)> queues_;
  bool running_ = false;
};

}  // namespace kubefront::route
