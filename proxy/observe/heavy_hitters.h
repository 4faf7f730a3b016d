#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/base/long_lived_memory.h"

namespace kubefront::observe {

// The heaviest keys of a stream, by the Space-Saving algorithm. A key with more than 1/kCapacity of
// the weight is always among them. Values start afresh with each key, so none is ever too high.
template <class Value, size_t kCapacity>
class HeavyHitters {
 public:
  struct Entry {
    std::pmr::string key{long_lived_memory()};
    double rank = 0;  // with that of the entries that it has replaced
    Value value{};
  };

  Value* find(std::string_view key) {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    return found == entries_.end() ? nullptr : &found->value;
  }

  Value& add(std::string_view key, double weight) {
    auto entry = std::ranges::find(entries_, key, &Entry::key);
    if (entry == entries_.end()) {
      entry = entries_.size() < kCapacity ? entries_.emplace(entries_.end())
                                          : std::ranges::min_element(entries_, {}, &Entry::rank);
      entry->key = key;
      entry->value = {};
    }
    entry->rank += weight;
    return entry->value;
  }

  std::pmr::vector<Entry>& entries() { return entries_; }
  const std::pmr::vector<Entry>& entries() const { return entries_; }

 private:
  std::pmr::vector<Entry> entries_{long_lived_memory()};
};

}  // namespace kubefront::observe
