#include "proxy/lists/cost_table.h"

#include <algorithm>
#include <utility>

namespace kubefront::lists {

CostTable::Entry& CostTable::entry_of(uint64_t key) {
  Entry* found = entries_.find(key);
  return found != nullptr ? *found : entries_.put(key, {});
}

Cost CostTable::cost_of(uint64_t key) {
  const Entry* entry = entries_.find(key);
  if (entry == nullptr) return Cost::kUnknown;
  return entry->cheap_answers_owed > 0 ? Cost::kExpensive : Cost::kCheap;
}

// One slow answer may be chance, and one small answer may be the last page of a large list.
void CostTable::learn(uint64_t key, Evidence evidence) {
  constexpr uint8_t kAnswersToBeCheap = 3;
  Entry& entry = entry_of(key);
  const bool was_slow = std::exchange(entry.was_slow, evidence == Evidence::kSlow);
  if (evidence == Evidence::kLarge || (evidence == Evidence::kSlow && was_slow)) {
    entry.cheap_answers_owed = kAnswersToBeCheap;
  } else if (evidence == Evidence::kCheap && entry.cheap_answers_owed > 0) {
    --entry.cheap_answers_owed;
  }
}

std::optional<double> CostTable::slowdown_of(uint64_t key, double seconds_per_byte,
                                             bool had_few_rivals) {
  float& best = entry_of(key).best_seconds_per_byte;
  const auto sample = static_cast<float>(seconds_per_byte);
  if (best == 0) {
    best = sample;
    return std::nullopt;
  }
  // It may rise only without load. Otherwise each slowdown would become the new normal.
  best = sample < best ? sample : best + (had_few_rivals ? (sample - best) / 4 : 0);
  return sample / best;
}

}  // namespace kubefront::lists
