#pragma once

#include <optional>

#include "proxy/base/recent_map.h"

namespace kubefront::lists {

enum class Cost : uint8_t { kUnknown, kCheap, kExpensive };

// What one response has shown.
enum class Evidence : uint8_t {
  kCheap,
  kSlow,  // small, but long in the making, as when etcd is scanned for a selector
  kLarge,
};

// What lists have cost lately, by key and in bounded space.
class CostTable {
 public:
  Cost cost_of(uint64_t key);
  void learn(uint64_t key, Evidence evidence);
  // How many times longer a list took than at its best, for each byte. Nothing for the first.
  std::optional<double> slowdown_of(uint64_t key, double seconds_per_byte, bool had_few_rivals);

 private:
  struct Entry {
    float best_seconds_per_byte = 0;
    uint8_t cheap_answers_owed = 0;  // expensive until so many have come
    bool was_slow = false;
  };

  Entry& entry_of(uint64_t key);

  RecentMap<uint64_t, Entry, std::hash<uint64_t>> entries_{16384};
};

}  // namespace kubefront::lists
