#pragma once

#include <unordered_map>

#include "proxy/base/clock.h"
#include "proxy/base/long_lived_memory.h"

namespace kubefront {

// A map in bounded space. When its newer half is full or old it becomes the older half, so entries
// in use stay and the others fade.
template <class Key, class Value, class Hash>
class RecentMap {
 public:
  // It holds up to twice `half_capacity`, in the unit of put()'s weights.
  explicit RecentMap(size_t half_capacity) : half_capacity_(half_capacity) {}

  // Null if it is absent. The pointer lasts until the next call.
  Value* find(const Key& key) {
    if (const auto found = newer_.find(key); found != newer_.end()) return &found->second.value;
    auto old = older_.extract(key);
    return old ? &put(key, std::move(old.mapped().value), old.mapped().weight) : nullptr;
  }

  Value& put(const Key& key, Value value, size_t weight = 1) {
    erase(key);
    if (newer_weight_ + weight > half_capacity_) age();
    newer_weight_ += weight;
    return newer_.emplace(key, Entry{std::move(value), weight}).first->second.value;
  }

  void erase(const Key& key) {
    if (const auto gone = newer_.extract(key)) newer_weight_ -= gone.mapped().weight;
    older_.erase(key);
  }

  // Call often, and an unused entry goes after one to two `periods`.
  void expire(TimePoint now, Duration period) {
    if (now - expired_at_ < period) return;
    expired_at_ = now;
    age();
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Half* half : {&newer_, &older_}) {
      for (const auto& [key, entry] : *half) visit(key, entry.value);
    }
  }
  size_t size() const { return newer_.size() + older_.size(); }

 private:
  struct Entry {
    Value value;
    size_t weight;
  };
  using Half = std::pmr::unordered_map<Key, Entry, Hash>;

  void age() {
    older_.swap(newer_);
    newer_.clear();
    newer_weight_ = 0;
  }

  Half newer_{long_lived_memory()};
  Half older_{long_lived_memory()};
  size_t half_capacity_;
  size_t newer_weight_ = 0;
  TimePoint expired_at_ = kLongAgo;
};

}  // namespace kubefront
