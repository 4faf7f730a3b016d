#pragma once

#include <functional>
#include <unordered_set>
#include <variant>

#include "proxy/admit/gate.h"
#include "proxy/admit/list_key.h"
#include "proxy/base/recent_map.h"

namespace kubefront::admit {

// The limit of the list queue, which delays lists only while the apiservers are strained.
//
// A list needs no allowance if it is known to be small, or is its party's only one of that
// resource. Every other list takes one. The allowance is none while the apiservers are strained.
// While they are not, a list that ends is replaced, and the allowance doubles whenever it is used
// up. Starting small gives the strain of a sudden storm the time to show.
class ListAllowance {
 public:
  struct Need {
    enum class Way : uint8_t { kSmall, kAlone, kAllowed };

    Payer payer;
    ListKey key;
    Way way = Way::kSmall;
  };

  bool try_take(Need& need);
  Freed give_back(const Need& need);
  static bool is_full() { return false; }

  // Returns whether to measure again.
  bool note_strain(bool is_strained);
  void note_size(const ListKey& key, bool is_small);

  size_t running() const { return running_; }
  size_t allowance() const { return allowance_; }

  // Any worker calls it, when note_strain() is needed again.
  std::function<void()> start_measuring = [] {};

 private:
  static constexpr size_t kAtRest = 4;
  static constexpr size_t kCalmAfterStrain = 10;  // samples

  size_t calm_needed() const;

  RecentMap<uint64_t, std::monostate, std::hash<uint64_t>> small_{16384};
  std::unordered_set<uint64_t> alone_;  // by party and resource
  size_t running_ = 0;
  size_t allowance_ = kAtRest;
  size_t step_ = kAtRest;  // the last allowance that was given; 0 while they are strained
  size_t calm_samples_ = 0;
  size_t samples_since_end_ = kCalmAfterStrain;
  bool is_strained_ = false;
  bool was_used_ = false;  // since the last sample
  bool is_measured_ = false;
};

using ListQueue = Gate<ListAllowance>;

struct QueueStats {
  static QueueStats of(const ListQueue& queue);

  size_t limit = 0;
  size_t running = 0;
  size_t waiting = 0;
  uint64_t delayed = 0;
};

}  // namespace kubefront::admit
