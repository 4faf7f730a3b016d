#pragma once

#include "proxy/watch/shared_watch.h"
#include "proxy/watch/topics.h"

namespace kubefront::watch {

// What all workers' sharing has in common. Each member locks itself.
struct Shared {
  Topics topics;
  kube::CustomResources custom_resources;
};

// Puts one worker's watches with their equals.
class WatchSharing {
 public:
  WatchSharing(route::ClusterView& cluster, Shared& shared) : cluster_(cluster), shared_(shared) {}

  // For one that is in no SharedWatch, whenever its position may have changed. It joins in a sweep.
  void offer(Member& member);
  // It leaves whatever it is in.
  void withdraw(Member& member);
  // Call a few times a second.
  void sweep();

 private:
  bool is_enabled() const;
  void place(Member& member);

  route::ClusterView& cluster_;
  Shared& shared_;
  Paired paired_;
  std::unordered_map<std::string, SharedWatch> watches_;
};

}  // namespace kubefront::watch
