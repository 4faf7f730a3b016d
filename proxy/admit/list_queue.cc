#include "proxy/admit/list_queue.h"

#include <algorithm>

namespace kubefront::admit {
namespace {

uint64_t party_and_resource(const ListAllowance::Need& need) {
  return need.payer.party * 31 + need.key.resource;
}

}  // namespace

bool ListAllowance::try_take(Need& need) {
  if (small_.find(need.key.list) != nullptr) return true;
  if (alone_.insert(party_and_resource(need)).second) {
    need.way = Need::Way::kAlone;
  } else {
    if (!std::exchange(is_measured_, true)) start_measuring();
    if (allowance_ == 0) return false;
    --allowance_;
    was_used_ = true;
    need.way = Need::Way::kAllowed;
  }
  ++running_;
  return true;
}

Freed ListAllowance::give_back(const Need& need) {
  if (need.way == Need::Way::kSmall) return Freed::kNobody;
  --running_;
  samples_since_end_ = 0;
  if (need.way == Need::Way::kAlone) {
    alone_.erase(party_and_resource(need));
    return Freed::kItsParty;
  }
  if (is_strained_ || !is_measured_) return Freed::kNobody;
  ++allowance_;
  return Freed::kAnyone;
}

bool ListAllowance::note_strain(bool is_strained) {
  constexpr size_t kMost = 4096;
  is_strained_ = is_strained;
  ++samples_since_end_;
  calm_samples_ = is_strained ? 0 : calm_samples_ + 1;
  is_measured_ =
      std::exchange(was_used_, false) || is_strained || step_ < kAtRest || allowance_ == 0;
  if (is_strained) {
    allowance_ = step_ = 0;
  } else if (!is_measured_) {
    allowance_ = step_ = kAtRest;
  } else if (calm_samples_ >= calm_needed()) {
    calm_samples_ = 0;
    if (allowance_ == 0 || step_ < kAtRest) step_ = std::clamp<size_t>(2 * step_, 1, kMost);
    allowance_ = step_;
  }
  return is_measured_;
}

// While lists keep ending, the apiservers are at work on them, and a calm sample may be luck. While
// none ends and it is calm, they wait for something else, such as their clients.
size_t ListAllowance::calm_needed() const {
  if (samples_since_end_ > kCalmAfterStrain) return step_ < kAtRest ? 1 : 2;
  return step_ == 0 ? kCalmAfterStrain : kCalmAfterStrain / 2;
}

void ListAllowance::note_size(const ListKey& key, bool is_small) {
  if (is_small) {
    small_.put(key.list, {});
  } else {
    small_.erase(key.list);
  }
}

QueueStats QueueStats::of(const ListQueue& queue) {
  return queue.read([](const ListAllowance& lists, const ListQueue::Line& line) {
    return QueueStats{lists.running() + lists.allowance(), lists.running(), line.waiting,
                      line.delayed};
  });
}

}  // namespace kubefront::admit
