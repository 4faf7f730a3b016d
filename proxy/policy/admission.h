#pragma once

#include "proxy/policy/concurrency_limiter.h"
#include "proxy/policy/memory_budget.h"
#include "proxy/request/request_info.h"
#include "proxy/request/verdict.h"

namespace kubefront::policy {

// What one client connection may use.
struct ClientQuota {
  // What the apiserver allows one connection.
  static constexpr size_t kMaxUnshared = 100;

  ClientQuota(net::Loop& loop, MemoryBudget& budget)
      : memory(budget), unshared(loop, kMaxUnshared) {}

  MemoryAccount memory;
  ConcurrencyLimiter unshared;  // unanswered requests that each take a backend connection
};

// One request's admission, and what it holds of its client's quota.
class Admission : public ConcurrencyLimiter::Waiter {
 public:
  explicit Admission(ClientQuota& quota) : quota_(quota) {}

  // After Suspend, on_admitted() follows.
  request::Verdict admit(const request::RequestInfo& request);
  void note_answered() { quota_.unshared.release(*this); }
  void release();
  MemoryAccount& memory() { return quota_.memory; }

 protected:
  ~Admission() = default;

 private:
  ClientQuota& quota_;
  uint32_t head_charge_ = 0;
};

}  // namespace kubefront::policy
