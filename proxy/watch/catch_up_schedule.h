#pragma once

#include <string>
#include <vector>

#include "proxy/base/clock.h"
#include "proxy/kube/request_class.h"

namespace kubefront::watch {

// An apiserver has one watch cache for each resource, so one request that makes the cache catch up
// with etcd serves all the watches of that resource.
class CatchUpSchedule {
 public:
  // Whether the caller is to send that request now, to the backend in `slot`.
  bool take_turn(unsigned slot, const kube::RequestClass& watch, TimePoint now) {
    std::erase_if(recent_, [&](const Turn& turn) { return now - turn.at >= kInterval; });
    for (const Turn& turn : recent_) {
      if (turn.slot == slot && turn.resource == watch.resource && turn.group == watch.group) {
        return false;
      }
    }
    recent_.push_back({slot, std::string(watch.group), std::string(watch.resource), now});
    return true;
  }

 private:
  static constexpr Duration kInterval = 2s;

  struct Turn {
    unsigned slot;
    std::string group;
    std::string resource;
    TimePoint at;
  };

  std::vector<Turn> recent_;  // only resources that an apiserver has let someone watch
};

}  // namespace kubefront::watch
