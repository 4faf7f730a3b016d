#pragma once

#include <boost/intrusive/set.hpp>
#include <unordered_map>

#include "proxy/watch/shared_watch.h"

namespace kubefront::watch {

// Finds the equal watches on one worker. One that has no equal costs no memory beyond its Member.
class WatchSharing {
 public:
  explicit WatchSharing(route::ClusterView& cluster) : cluster_(cluster) {}

  // For one that is in no SharedWatch, whenever its position may have changed. It joins in a sweep.
  void offer(Member& member);
  // Call a few times a second.
  void sweep();

 private:
  // Two or more equal watches. Those that wait still have a stream each.
  struct Topic {
    std::optional<SharedWatch> shared;
    IntrusiveList<Member> waiting;
  };

  bool is_enabled() const;
  void pair_up(Member& member, std::string key);
  void check(Topic& topic);
  void gather(Topic& topic);

  route::ClusterView& cluster_;
  std::unordered_map<std::string, Topic> topics_;
  boost::intrusive::set<Member, boost::intrusive::base_hook<LoneHook>,
                        boost::intrusive::constant_time_size<false>>
      lone_;
};

}  // namespace kubefront::watch
