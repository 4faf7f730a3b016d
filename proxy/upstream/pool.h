#pragma once

#include <array>
#include <memory>

#include "proxy/upstream/lane.h"
#include "proxy/upstream/reputation.h"

namespace kubefront::upstream {

// Each kind is balanced by itself.
enum class Work : uint8_t { kRequest, kWatch, kTunnel };

// A piece of work on a backend. It counts as load, and hears when it ought to leave.
class Claim : public ListHook<Claim> {
 public:
  Claim() = default;
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  // Repeated while the reason lasts.
  virtual void on_eviction(observe::MoveReason reason) = 0;

  void claim(Pool& pool, Work work);
  void release();
  Pool* pool() const { return pool_; }

 protected:
  ~Claim() { release(); }

 private:
  Pool* pool_ = nullptr;
  Work work_ = Work::kRequest;
};

// One worker's connections to, and work on, one backend.
class Pool final : public net::Disposable {
 public:
  // `slot` is unique among the worker's pools.
  Pool(const Environment& environment, observe::Stats& stats, Standing standing, unsigned slot);

  void serve(LaneId lane, Waiter& waiter);
  void update(const Standing& standing);
  // Call a few times a second.
  void sweep();
  void evict(observe::MoveReason reason);
  void retire_links();
  void close_links(std::string_view reason);

  // What this worker sees before the health checks do: others are preferred for a moment.
  void note_trouble();
  void note_dial_failure(int error);
  bool in_trouble() const { return environment_.loop.now() < trouble_until_; }

  const Standing& standing() const { return standing_; }
  observe::BackendStats& stats() { return stats_; }
  Reputation& reputation() { return reputation_; }
  size_t& load(Work work);
  // What the balancer compares.
  size_t weight_of(Work work);
  bool idle() const { return claims_.empty(); }
  unsigned slot() const { return slot_; }
  uint64_t bit() const { return uint64_t{1} << (slot_ % 64); }

 private:
  friend class Claim;

  template <class Visit>
  void for_each_link(const Visit& visit);

  const Environment& environment_;
  observe::Stats& worker_stats_;
  observe::BackendStats& stats_;
  Standing standing_;
  Reputation reputation_;
  std::array<std::unique_ptr<Lane>, kCredentialCount * LaneId::kKindCount> lanes_;
  IntrusiveList<Claim> claims_;
  TimePoint trouble_until_ = kLongAgo;
  unsigned slot_;
};

}  // namespace kubefront::upstream
