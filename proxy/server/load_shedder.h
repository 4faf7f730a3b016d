#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <unordered_set>

#include "proxy/server/ranking.h"
#include "proxy/server/session.h"

namespace kubefront::server {

// When memory or connections run short, closes connections of the payer that holds the most. A
// payer's connections count together, on whichever workers they are.
//
// A worker that finds a limit reached calls a census. Each worker reports what its connections
// hold, the last one to do so ranks them all, and each then closes those of its own that must go.
class LoadShedder {
  struct Census;

 public:
  enum class Resource : uint8_t { kMemory, kConnections, kCount };

  // What all workers' shedders have in common.
  class Shared {
   public:
    explicit Shared(ConnectionLimiter& limiter) : limiter_(limiter) {}

    MemoryPool memory;

   private:
    friend class LoadShedder;

    ConnectionLimiter& limiter_;
    std::mutex mutex_;
    std::condition_variable judged_;
    std::vector<LoadShedder*> workers_;
    std::array<std::shared_ptr<Census>, static_cast<size_t>(Resource::kCount)> running_;
    std::atomic<TimePoint> next_look_for_room_ = kLongAgo;
  };

  // Each must exist before any worker has a connection, and until all have stopped.
  LoadShedder(net::Loop& loop, OwnerSet<Session>& sessions, Counts& counts, Shared& shared);

  MemoryBudget& memory() { return memory_; }
  // Call while connections are close to their limit. It closes none unless one party has many.
  void make_room();

 private:
  using CensusPtr = std::shared_ptr<Census>;

  void on_memory_exceeded() { loop_.defer_urgently(shed_soon_); }
  void shed_memory();
  CensusPtr join_census(Resource resource);
  bool report(const CensusPtr& census);
  std::vector<Holder> holders_of(Resource resource);
  void judge(const CensusPtr& census);
  void judge_memory(Census& census) const;
  void judge_connections(Census& census) const;
  void carry_out(const Census& census);

  net::Loop& loop_;
  OwnerSet<Session>& sessions_;
  Counts& counts_;
  Shared& shared_;
  MemoryBudget memory_;
  net::Task shed_soon_;
};

}  // namespace kubefront::server
