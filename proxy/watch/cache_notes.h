#pragma once

#include <boost/container_hash/hash.hpp>

#include "proxy/base/recent_map.h"
#include "proxy/kube/request_class.h"
#include "proxy/upstream/host.h"

namespace kubefront::watch {

// An apiserver has one watch cache for each resource, so what one request does to that cache, or
// learns of it, serves all the watches of that resource.
class CacheNotes {
 public:
  // Whether the caller is to make the cache catch up with etcd now.
  bool take_catch_up_turn(const upstream::Host& host, const kube::RequestClass& watch,
                          TimePoint now) {
    TimePoint& caught_up_at = note_of(host, watch).caught_up_at;
    if (now - caught_up_at < 2s) return false;
    caught_up_at = now;
    return true;
  }

  // The latest version that the cache is known to have reached.
  uint64_t& reached(const upstream::Host& host, const kube::RequestClass& watch) {
    return note_of(host, watch).reached;
  }

 private:
  struct Note {
    TimePoint caught_up_at = kLongAgo;
    uint64_t reached = 0;
  };

  // A new process has new caches.
  Note& note_of(const upstream::Host& host, const kube::RequestClass& watch) {
    const size_t key = boost::hash_value(
        std::tuple(host.slot(), host.status().restarted_at.time_since_epoch().count(),
                   kube::hash_of_resource(watch)));
    Note* note = notes_.find(key);
    return note != nullptr ? *note : notes_.put(key, {});
  }

  RecentMap<size_t, Note, std::hash<size_t>> notes_{2048};
};

}  // namespace kubefront::watch
