#pragma once

#include <array>

#include "proxy/base/token_bucket.h"
#include "proxy/net/loop.h"

namespace kubefront::cluster {

// Something that waits for its turn. Unlinking it withdraws it.
class Paced : public ListHook<Paced> {
 public:
  virtual void on_turn() = 0;

 protected:
  ~Paced() = default;
};

// Spreads out what thousands of watches would otherwise do at once.
class Pacer {
 public:
  enum class Urgency : uint8_t {
    kStalled,      // its client gets no events meanwhile
    kLeaving,      // it still works where it is
    kPrecaution,   // at a tenth of the rate
    kReadmission,  // at another tenth
    kCount
  };

  explicit Pacer(net::Loop& loop) : loop_(loop), timer_(loop, Callback::to<&Pacer::run>(this)) {}

  void set_rate(double per_second) { per_second_ = per_second; }
  // Never calls back at once. Replaces an earlier place in a queue.
  void enqueue(Paced& paced, Urgency urgency, bool at_front = false);

 private:
  void run();

  net::Loop& loop_;
  net::Timer timer_;
  std::array<IntrusiveList<Paced>, static_cast<size_t>(Urgency::kCount)> queues_;
  TokenBucket moves_;
  TokenBucket precautions_;
  TokenBucket readmissions_;
  double per_second_ = 1;
  bool running_ = false;
};

}  // namespace kubefront::cluster
