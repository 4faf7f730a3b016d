#include "proxy/cluster/pacer.h"
#include "proxy/base/counters.h"

namespace kubefront::cluster {

void Pacer::enqueue(Paced& paced, Urgency urgency, bool at_front) {
  paced.unlink();
  IntrusiveList<Paced>& queue = queues_[static_cast<size_t>(urgency)];
  at_front ? queue.push_front(paced) : queue.push_back(paced);
  if (!std::exchange(running_, true)) timer_.start(0s);
}

void Pacer::run() {
  constexpr double kBurstSeconds = 0.05;
  for (const Urgency urgency : values_of<Urgency>()) {
    IntrusiveList<Paced>& queue = queues_[static_cast<size_t>(urgency)];
    TokenBucket& bucket = urgency < Urgency::kPrecaution    ? moves_
                          : urgency == Urgency::kPrecaution ? precautions_
                                                            : readmissions_;
    const double rate = urgency < Urgency::kPrecaution ? per_second_ : per_second_ / 10;
    while (!queue.empty() && bucket.take(loop_.now(), rate, rate * kBurstSeconds)) {
      Paced& next = queue.front();
      queue.pop_front();
      next.on_turn();
    }
  }
  running_ = std::any_of(queues_.begin(), queues_.end(), [](const auto& q) { return !q.empty(); });
  if (running_) timer_.start(10ms);
}

}  // namespace kubefront::cluster
