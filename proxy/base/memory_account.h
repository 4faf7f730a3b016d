#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <utility>

#include "proxy/base/callback.h"

namespace kubefront {

// The bytes that the whole process may hold for clients.
struct MemoryPool {
  std::atomic<size_t> limit = 0;
  std::atomic<size_t> borrowed = 0;
  std::atomic<size_t> borrowers = 0;
};

// One worker's use of the pool. It borrows ahead in chunks, so that most charges touch nothing that
// another thread does. Whatever a client makes us hold is charged to its connection's account, and
// the budget is the sum of those accounts, so all that is counted can also be shed.
class MemoryBudget {
 public:
  // `on_exceeded` is called from within a charge, so it may only queue work.
  MemoryBudget(MemoryPool& pool, Callback on_exceeded) : pool_(pool), on_exceeded_(on_exceeded) {
    ++pool.borrowers;
  }

  size_t used_here() const { return used_; }
  // By all workers. What the others have borrowed ahead makes it at most 3% of the limit too high.
  size_t used() const { return pool_.borrowed - (borrowed_ - used_); }
  size_t limit() const { return pool_.limit; }
  bool is_exceeded() const { return used() > limit(); }

  // Call now and then too, since a reload may have changed the limit.
  void borrow_anew() {
    chunk_ = std::min<size_t>(64 * size_t{1024}, limit() / 64 / pool_.borrowers);
    const size_t before = std::exchange(borrowed_, used_ + chunk_);
    pool_.borrowed += borrowed_ - before;
  }

 private:
  friend class MemoryAccount;

  void charge(size_t bytes) {
    if ((used_ += bytes) <= borrowed_) return;
    borrow_anew();
    if (pool_.borrowed > limit()) on_exceeded_();
  }
  void refund(size_t bytes) {
    if (borrowed_ - (used_ -= bytes) > 2 * chunk_) borrow_anew();
  }

  MemoryPool& pool_;
  Callback on_exceeded_;
  size_t used_ = 0;
  size_t borrowed_ = 0;
  size_t chunk_ = 0;
};

class MemoryAccount {
 public:
  // Without a budget, as on a connection to a backend, it counts against nothing.
  explicit MemoryAccount(MemoryBudget* budget = nullptr) : budget_(budget) {}
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;

  void charge(size_t bytes) {
    held_ += bytes;
    if (budget_ != nullptr) budget_->charge(bytes);
  }
  void refund(size_t bytes) {
    held_ -= bytes;
    refunded_lately_ += bytes;
    if (budget_ != nullptr) budget_->refund(bytes);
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
