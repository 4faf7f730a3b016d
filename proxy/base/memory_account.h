#pragma once

#include <cstddef>
#include <utility>

#include "proxy/base/callback.h"

// Whatever a client makes us hold is charged to its connection's account. The budget is the sum of
// those accounts and nothing else, so all that is counted can also be shed. One thread uses them.
namespace kubefront {

class MemoryBudget {
 public:
  // `on_exceeded` is called from within a charge, so it may only queue work.
  MemoryBudget(const size_t& limit, Callback on_exceeded)
      : limit_(limit), on_exceeded_(on_exceeded) {}

  size_t used() const { return used_; }
  size_t limit() const { return limit_; }
  bool is_exceeded() const { return used_ > limit_; }

 private:
  friend class MemoryAccount;

  const size_t& limit_;
  Callback on_exceeded_;
  size_t used_ = 0;
};

class MemoryAccount {
 public:
  // Without a budget, as on a connection to a backend, it counts against nothing.
  explicit MemoryAccount(MemoryBudget* budget = nullptr) : budget_(budget) {}
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;

  void charge(size_t bytes) {
    held_ += bytes;
    if (budget_ == nullptr) return;
    budget_->used_ += bytes;
    if (budget_->is_exceeded()) budget_->on_exceeded_();
  }
  void refund(size_t bytes) {
    held_ -= bytes;
    refunded_lately_ += bytes;
    if (budget_ != nullptr) budget_->used_ -= bytes;
  }

  size_t held() const { return held_; }
  const MemoryBudget& budget() const { return *budget_; }
  // Its bytes pass through, as in a large download, rather than stand.
  bool is_flowing() const { return refunded_lately_ >= held_ / 2; }
  void forget_flow() { refunded_lately_ = 0; }
  // Call a few times a second.
  void decay() { refunded_lately_ -= (refunded_lately_ + 3) / 4; }

 private:
  MemoryBudget* budget_;
  size_t held_ = 0;
  size_t refunded_lately_ = 0;
};

// For memory that is not in a ByteQueue. It is refunded on destruction.
class MemoryCharge {
 public:
  explicit MemoryCharge(MemoryAccount& account) : account_(account) {}
  MemoryCharge(const MemoryCharge&) = delete;
  MemoryCharge& operator=(const MemoryCharge&) = delete;
  ~MemoryCharge() { set(0); }

  void set(size_t bytes) {
    const size_t before = std::exchange(bytes_, bytes);
    bytes > before ? account_.charge(bytes - before) : account_.refund(before - bytes);
  }

  MemoryAccount& account() const { return account_; }

 private:
  MemoryAccount& account_;
  size_t bytes_ = 0;
};

}  // namespace kubefront
