#pragma once

#include <array>
#include <memory>

#include "proxy/config/limit.h"
#include "proxy/upstream/backend_stats.h"
#include "proxy/upstream/connection_pool.h"

namespace kubefront::upstream {

// Each kind is balanced by itself.
enum class Work : uint8_t { kRequest, kWatch, kTunnel, kLog };
inline constexpr size_t kWorkCount = 4;

// A piece of work on a backend. It counts as load, and hears when it ought to leave.
class ActiveRequest : public ListHook<ActiveRequest> {
 public:
  ActiveRequest() = default;
  ActiveRequest(const ActiveRequest&) = delete;
  ActiveRequest& operator=(const ActiveRequest&) = delete;

  // Repeated while the reason lasts.
  virtual void on_eviction(MoveReason reason) = 0;

  void attach(Host& host, Work work);
  void detach();
  Host* host() const { return host_; }

 protected:
  ~ActiveRequest() { detach(); }

 private:
  Host* host_ = nullptr;
  Work work_ = Work::kRequest;
};

// A backend as one worker sees it: its connection pools, and the work that it has there.
class Host final : public net::Disposable {
 public:
  // `slot` is unique among the worker's hosts.
  Host(Connector& connector, Counts& counts, BackendStatus status, unsigned slot);

  void serve(PoolKey key, PendingRequest& request);
  void update(const BackendStatus& status);
  // Call a few times a second.
  void sweep();
  void evict(MoveReason reason);
  void retire_connections();
  void close_connections(std::string_view reason);

  // What this worker sees before the health checks do: others are preferred for a moment.
  void note_trouble();
  void note_dial_failure(int error);
  bool in_trouble() const { return connector_.loop().now() < trouble_until_; }

  const BackendStatus& status() const { return status_; }
  // When its process may last have ended, and with it every watch that it had admitted.
  TimePoint interrupted_at() const { return interrupted_at_; }
  const std::string& label() const { return status_.backend->label(); }
  CommonWeight& weight() const { return status_.backend->weight; }
  Refusals& refusals() const { return status_.backend->refusals; }
  // Says yes to this share of the times that it is asked.
  bool takes_its_turn(double share);
  size_t load(Work work) const { return load_[static_cast<size_t>(work)]; }
  // What the balancer compares.
  size_t compared_load(Work work) const;
  bool idle() const { return active_.empty(); }
  unsigned slot() const { return slot_; }
  uint64_t bit() const { return uint64_t{1} << (slot_ % 64); }

  void count_connection() { ++stats_.connections_opened; }
  void count_response(kube::Verb verb, int status, std::chrono::microseconds latency) {
    stats_.count_response(verb, status, latency);
  }
  BackendStats stats() const;

 private:
  friend class ActiveRequest;

  template <class Visit>
  void for_each_connection(const Visit& visit);

  Connector& connector_;
  Counts& counts_;
  BackendStatus status_;
  double earned_turns_ = 0;
  std::array<std::unique_ptr<ConnectionPool>, kCredentialCount * PoolKey::kKindCount> pools_;
  IntrusiveList<ActiveRequest> active_;
  std::array<size_t, kWorkCount> load_{};  // by Work
  BackendStats stats_;
  TimePoint trouble_until_ = kLongAgo;
  TimePoint interrupted_at_;
  unsigned slot_;
};

}  // namespace kubefront::upstream
