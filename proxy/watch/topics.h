#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <unordered_map>

#include "proxy/watch/feed.h"
#include "proxy/watch/member.h"

namespace kubefront::watch {

// Finds the equal watches of the whole process. One that has no equal costs only a slot in a
// table. Any worker may call it, with members of its own.
class Topics {
 public:
  // The feed for that key, if an equal watch exists. Otherwise null: the member is then alone, and
  // comes to be in `paired` when an equal one appears.
  std::shared_ptr<Feed> find(const std::string& key, Member& member, Paired& paired);
  // These are no longer alone.
  Paired take(Paired& paired);
  // For one that is alone.
  void withdraw(Member& member);
  // Call after letting go of a feed.
  void prune(const std::string& key);

  // Those that have followers.
  size_t count_shared() const;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<Feed>> feeds_;
  boost::unordered_flat_map<size_t, Member*> lone_;  // by the hash of their keys
};

}  // namespace kubefront::watch
