#pragma once

#include "proxy/base/byte_queue.h"
#include "proxy/config/config.h"

namespace kubefront::policy {

// What one worker holds for its clients, against limits.buffered_bytes.
class MemoryBudget {
 public:
  explicit MemoryBudget(const config::Limits& limits) : limits_(limits) {}

  size_t used() const { return ByteQueue::bytes_on_this_thread() + charged_; }
  bool is_exceeded() const { return used() > limits_.buffered_bytes; }

 private:
  friend class MemoryAccount;

  const config::Limits& limits_;
  size_t charged_ = 0;
};

// One client's part of it, for what is not in a ByteQueue: large heads and partial events.
class MemoryAccount {
 public:
  explicit MemoryAccount(MemoryBudget& budget) : budget_(budget) {}

  // Replaces an earlier `charge` with one of `bytes`.
  void update(uint32_t& charge, size_t bytes) {
    const size_t change = bytes - std::exchange(charge, static_cast<uint32_t>(bytes));
    charged_ += change;
    budget_.charged_ += change;
  }

  size_t charged() const { return charged_; }
  const MemoryBudget& budget() const { return budget_; }

 private:
  MemoryBudget& budget_;
  size_t charged_ = 0;
};

}  // namespace kubefront::policy
