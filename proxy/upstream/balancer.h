#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "proxy/upstream/pool.h"

namespace kubefront::upstream {

struct Wish {
  Work work = Work::kRequest;
  uint64_t tried = 0;                 // Pool::bit() of those to leave out
  std::optional<unsigned> preferred;  // a Pool::slot() to take if it can serve
  // A watch's position dates from then, so prefer a backend that has been up since.
  std::optional<TimePoint> history_since;
};

// One worker's choice among the backends: the least outstanding work, ties in turn. Workers need
// not share their counts, since each spreads its own work evenly.
class Balancer {
 public:
  Balancer(const Environment& environment, observe::Stats& stats)
      : environment_(environment), stats_(stats) {}

  // Null if no backend is left.
  Pool* pick(const Wish& wish);
  bool can_serve(unsigned slot) const;
  bool has_other_than(const Pool& pool) const;
  bool versions_differ() const { return versions_differ_; }

  // If every other backend has restarted, the earliest time at which one did. A watch on `pool`
  // whose position is older has nowhere to go.
  std::optional<TimePoint> history_elsewhere(const Pool& pool) const;

  void update(const Roster& roster);
  // Call a few times a second.
  void sweep();

  template <class Visit>
  void for_each_pool(const Visit& visit) {
    for (const std::unique_ptr<Pool>& pool : pools_) visit(*pool);
  }

 private:
  void gather_candidates(const Wish& wish);
  void keep_those_with_history(TimePoint since);
  Pool* pick_by_load_and_share(Work work);
  double share_of(Pool& pool, Duration best_latency) const;
  unsigned free_slot() const;

  const Environment& environment_;
  observe::Stats& stats_;
  std::vector<std::unique_ptr<Pool>> pools_;
  std::vector<Pool*> candidates_;  // working space of pick()
  std::array<size_t, 3> turns_{};  // by Work
  bool versions_differ_ = false;
};

}  // namespace kubefront::upstream
