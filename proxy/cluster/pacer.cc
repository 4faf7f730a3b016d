#include "proxy/cluster/pacer.h"

namespace kubefront::cluster {

void Pacer::enqueue(Paced& paced, Urgency urgency, bool at_front) {
  paced.unlink();
  IntrusiveList<Paced>& queue = queues_[static_cast<size_t>(urgency)];
  at_front ? queue.push_front(paced) : queue.push_back(paced);
  if (!std::exchange(running_, true)) timer_.start(0s);
}

void Pacer::run() {
  constexpr double kBurstSeconds = 0.05;
  for (IntrusiveList<Paced>& queue : queues_) {
    const bool precaution = &queue == &queues_.back();
    TokenBucket& bucket = precaution ? precautions_ : moves_;
    const double rate = precaution ? per_second_ / 10 : per_second_;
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
