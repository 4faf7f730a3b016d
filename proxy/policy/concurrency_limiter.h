#pragma once

#include "proxy/net/loop.h"

namespace kubefront::policy {

// Lets so many requests run at once. The others wait in order.
class ConcurrencyLimiter {
 public:
  class Waiter : public ListHook<Waiter> {
   public:
    virtual void on_admitted() = 0;

   protected:
    ~Waiter() = default;

   private:
    friend class ConcurrencyLimiter;

    bool active_ = false;
  };

  ConcurrencyLimiter(net::Loop& loop, size_t limit)
      : loop_(loop), admit_soon_(Callback::to<&ConcurrencyLimiter::admit>(this)), free_(limit) {}

  // If false, on_admitted() follows later.
  bool acquire(Waiter& waiter) {
    waiter.active_ = free_ > 0 && waiting_.empty();
    waiter.active_ ? static_cast<void>(--free_) : waiting_.push_back(waiter);
    return waiter.active_;
  }

  // Also withdraws one that waits. Harmless for any other.
  void release(Waiter& waiter) {
    waiter.unlink();
    if (!std::exchange(waiter.active_, false)) return;
    ++free_;
    if (!waiting_.empty()) loop_.defer(admit_soon_);
  }

 private:
  void admit() {
    while (free_ > 0 && !waiting_.empty()) {
      Waiter& next = waiting_.front();
      waiting_.pop_front();
      next.active_ = true;
      --free_;
      next.on_admitted();
    }
  }

  net::Loop& loop_;
  net::Task admit_soon_;
  IntrusiveList<Waiter> waiting_;
  size_t free_;
};

}  // namespace kubefront::policy
