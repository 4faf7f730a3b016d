#pragma once

#include <map>
#include <string>

#include "proxy/base/clock.h"
#include "proxy/discovery/addresses.h"

namespace kubefront::discovery {

// What the health checks say of the backends.
struct Checks {
  Addresses ready;
  Addresses kubefronts;
};

// Decides when an apiserver that the cluster no longer lists is gone. Not being listed is no proof:
// one that restarts with `--endpoint-reconciler-type=none` leaves the list and serves on.
class Membership {
 public:
  // As long as kubeadm waits for an apiserver to start.
  static constexpr Duration kGrace = 4min;

  // Returns `listed`, and then those of `known` that stay.
  Addresses update(const Addresses& known, Addresses listed, const Checks& checks, TimePoint now);
  // While the API is in trouble, it means nothing that one of them is not ready.
  void restart_grace() { unlisted_.clear(); }

 private:
  std::map<std::string, TimePoint> unlisted_;  // when each left the list, or was last ready
};

}  // namespace kubefront::discovery
