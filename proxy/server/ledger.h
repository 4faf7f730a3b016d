#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace kubefront::server {

// Counts client connections: in all, by worker and by address. Its lock is taken when one opens or
// closes, never for a request.
class Ledger {
 public:
  // One connection's entry, removed on destruction.
  class Ticket {
   public:
    Ticket(Ledger& ledger, size_t worker) : ledger_(ledger), worker_(worker) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    // False if the address already has `limit` connections.
    bool assign_address(const std::string& ip, size_t limit);
    const std::string& ip() const { return ip_; }
    size_t worker() const { return worker_; }

   private:
    Ledger& ledger_;
    size_t worker_;
    std::string ip_;
  };

  explicit Ledger(size_t workers) : by_worker_(workers) {}

  // For the worker with the fewest connections. Null if there are `limit` already.
  std::unique_ptr<Ticket> admit(size_t limit);

  size_t open() const;
  uint64_t opened_and_closed() const;
  std::vector<size_t> by_worker() const;

 private:
  mutable std::mutex mutex_;
  std::vector<size_t> by_worker_;
  std::unordered_map<std::string, size_t> by_address_;
  size_t open_ = 0;
  uint64_t admitted_ = 0;
};

}  // namespace kubefront::server
