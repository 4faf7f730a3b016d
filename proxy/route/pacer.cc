#include "proxy/route/pacer.h"
#include "proxy/base/enum_names.h"

namespace kubefront::route {

void Pace::set_rate(double per_second) {
  const std::lock_guard lock(mutex_);
  per_second_ = per_second;
}

void Pace::add_to_handover(size_t count) {
  constexpr double kHandoverSeconds = 20;
  constexpr double kMinHandoverRate = 20;
  const std::lock_guard lock(mutex_);
  to_hand_over_ += count;
  per_second_ = std::max(kMinHandoverRate, static_cast<double>(to_hand_over_) / kHandoverSeconds);
}

bool Pace::take_turn(Urgency urgency, TimePoint now) {
  constexpr double kBurstSeconds = 0.05;
  const size_t limiter = urgency < Urgency::kPrecaution    ? 0
                         : urgency == Urgency::kPrecaution ? 1
                                                           : 2;
  const std::lock_guard lock(mutex_);
  const double rate = limiter == 0 ? per_second_ : per_second_ / 10;
  return limiters_[limiter].take(now, {rate, rate * kBurstSeconds});
}

void Pacer::enqueue(Paced& paced, Urgency urgency, bool at_front) {
  paced.unlink();
  IntrusiveList<Paced>& queue = queues_[static_cast<size_t>(urgency)];
  at_front ? queue.push_front(paced) : queue.push_back(paced);
  if (!std::exchange(running_, true)) timer_.start(0s);
}

void Pacer::run() {
  for (const Urgency urgency : values_of<Urgency>()) {
    IntrusiveList<Paced>& queue = queues_[static_cast<size_t>(urgency)];
    while (!queue.empty() && pace_.take_turn(urgency, loop_.now())) {
      Paced& next = queue.front();
      queue.pop_front();
      next.on_turn();
    }
  }
  running_ = std::any_of(queues_.begin(), queues_.end(), [](const auto& q) { return !q.empty(); });
  if (running_) timer_.start(10ms);
}

}  // namespace kubefront::route
