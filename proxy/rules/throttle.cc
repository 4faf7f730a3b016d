#include "proxy/rules/throttle.h"

namespace kubefront::rules {

bool Throttle::take(Slot& slot, bool may_wait) {
  if (settings_.concurrent == 0) return true;
  const std::lock_guard lock(mutex_);
  Share& share = shares_[slot.payer];
  if (share.open < settings_.concurrent) {
    ++share.open;
    slot.is_held = true;
  } else if (may_wait) {
    slot.on_granted.arm();
    share.waiting.push_back(slot);
  }
  return slot.is_held;
}

void Throttle::release(Slot& slot) {
  if (settings_.concurrent == 0) return;
  const std::lock_guard lock(mutex_);
  slot.unlink();
  slot.on_granted.cancel();
  if (!std::exchange(slot.is_held, false)) return;
  Share& share = shares_.at(slot.payer);
  if (share.waiting.empty()) {
    if (--share.open == 0) shares_.erase(slot.payer);
    return;
  }
  Slot& next = share.waiting.front();
  next.unlink();
  next.is_held = true;
  next.on_granted.post();
}

// The generic cell rate algorithm, with a burst of one second's worth.
std::optional<TimePoint> Throttle::book_start(ClientId payer, TimePoint now, TimePoint latest) {
  constexpr size_t kMaxPayers = 65536;
  constexpr ClientId kOverflow = 0;
  if (settings_.rate == 0) return now;
  const auto interval = std::chrono::duration_cast<Duration>(1s / settings_.rate);
  const Duration burst = std::max<Duration>(1s - interval, 0s);

  const std::lock_guard lock(mutex_);
  if (now - swept_at_ >= 1s) {
    swept_at_ = now;
    std::erase_if(paid_until_, [now](const auto& entry) { return entry.second <= now; });
  }
  if (paid_until_.size() >= kMaxPayers && !paid_until_.contains(payer)) payer = kOverflow;
  TimePoint& paid_until = paid_until_.try_emplace(payer, now).first->second;
  const TimePoint start = std::max(now, paid_until - burst);
  if (start > latest) return std::nullopt;
  paid_until = std::max(paid_until, now) + interval;
  return start;
}

}  // namespace kubefront::rules
