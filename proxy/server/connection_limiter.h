#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "proxy/base/clock.h"
#include "proxy/config/config.h"
#include "proxy/config/limit.h"
#include "proxy/net/address.h"

namespace kubefront::server {

// Limits client connections, and counts them: in all, by worker and by address. Its lock is taken
// when one opens or closes, never for a request.
class ConnectionLimiter {
 public:
  // One connection's entry, removed on destruction.
  class Permit {
   public:
    Permit(ConnectionLimiter& limiter, size_t worker, uint64_t serial)
        : limiter_(limiter), worker_(worker), serial_(serial) {}
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

    // False if the address already has `limit` connections.
    bool assign_address(const std::string& ip, size_t limit);
    const std::string& ip() const { return ip_; }
    size_t worker() const { return worker_; }
    uint64_t serial() const { return serial_; }

   private:
    ConnectionLimiter& limiter_;
    size_t worker_;
    uint64_t serial_;
    std::string ip_;
  };

  // Raises the descriptor limit as far as it may.
  ConnectionLimiter(const config::Config& config, size_t workers);

  // These four are for the main thread. The permit is for the worker with the fewest connections,
  // and null if a limit is reached.
  std::unique_ptr<Permit> admit(const net::Address& peer);
  // Whether new connections should wait, since a limit was only just reached.
  bool is_making_room(TimePoint now);
  void note_out_of_descriptors();
  const Counts& counts() const { return counts_; }

  // A worker has connections that it can close, now or soon.
  void expect_room(TimePoint now) { room_expected_at_ = now; }
  bool is_nearly_full(size_t connection_limit) const;
  size_t open() const { return open_; }
  std::vector<size_t> by_worker() const;

 private:
  bool has_descriptor() const;

  const config::Config& config_;
  Counts counts_;
  std::optional<TimePoint> full_since_;
  std::atomic<TimePoint> room_expected_at_ = kLongAgo;

  mutable std::mutex mutex_;
  std::vector<size_t> by_worker_;
  std::unordered_map<std::string, size_t> by_address_;
  std::atomic<size_t> open_ = 0;
  uint64_t admitted_ = 0;
};

}  // namespace kubefront::server
