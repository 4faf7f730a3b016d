#pragma once

#include <cstdint>
#include <unordered_map>

#include "proxy/base/payer.h"

namespace kubefront {

// Divides a resource among payers whose number is unknown. A member may take more while it holds
// less than is free, and its party less than three times that. So one member alone gets half, one
// party three quarters, and a newcomer finds room.
class FairShare {
 public:
  struct Held {
    int64_t by_member;
    int64_t by_party;
  };

  Held held_by(const Payer& payer) const {
    return {amount_in(members_, member_key(payer)), amount_in(parties_, payer.party)};
  }
  int64_t free_of(size_t capacity) const { return static_cast<int64_t>(capacity) - total_; }

  // `ignored` is a part of the payer's holding that does not count against its share.
  bool has_room(const Payer& payer, size_t capacity, int64_t ignored = 0) const {
    const Held held = held_by(payer);
    const int64_t free = free_of(capacity);
    return held.by_member - ignored < free && held.by_party - ignored < 3 * free;
  }

  // A negative amount gives back.
  void add(const Payer& payer, int64_t amount) {
    total_ += amount;
    if ((members_[member_key(payer)] += amount) == 0) members_.erase(member_key(payer));
    if ((parties_[payer.party] += amount) == 0) parties_.erase(payer.party);
  }

 private:
  using Amounts = std::unordered_map<uint64_t, int64_t>;

  static uint64_t member_key(const Payer& payer) { return payer.party * 31 + payer.member; }
  static int64_t amount_in(const Amounts& amounts, uint64_t key) {
    const auto found = amounts.find(key);
    return found == amounts.end() ? 0 : found->second;
  }

  Amounts members_;
  Amounts parties_;
  int64_t total_ = 0;
};

}  // namespace kubefront
