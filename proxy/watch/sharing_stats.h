#pragma once

#include "proxy/base/counters.h"

namespace kubefront::watch {

// Why a follower gets a watch of its own again.
enum class Fallback : uint8_t { kSlow, kMemory, kUnshareable, kDisabled, kNotReadmitted, kCount };

inline std::string_view to_string(Fallback reason) {
  return name_of(reason, "slow", "memory", "unshareable", "disabled", "not_readmitted");
}

// What sharing saves the apiservers.
struct SharingStats {
  void merge(const SharingStats& other) {
    streams += other.streams;
    followers += other.followers;
    events += other.events;
    bytes += other.bytes;
    handovers += other.handovers;
    readmissions += other.readmissions;
    fallbacks.merge(other.fallbacks);
  }

  uint64_t streams = 0;    // now
  uint64_t followers = 0;  // now
  uint64_t events = 0;     // these two to followers
  uint64_t bytes = 0;
  uint64_t handovers = 0;
  uint64_t readmissions = 0;
  Counters<Fallback> fallbacks;
};

}  // namespace kubefront::watch
