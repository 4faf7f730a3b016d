#pragma once

#include "proxy/cluster/cluster_view.h"
#include "proxy/request/request_info.h"

namespace kubefront::cluster {

// The backend that one client connection stays with, at the times when that matters.
struct Affinity {
  std::optional<unsigned> slot;
  TimePoint pinned_until = kLongAgo;
};

// Where one request may go: which backends, and which of their connections.
class Route {
 public:
  Route(ClusterView& cluster, Affinity& affinity, request::RequestInfo& request)
      : cluster_(cluster), affinity_(affinity), request_(request) {}

  // For a request that has no response yet. Null if no backend is left.
  Host* pick(uint64_t tried);
  // For the rest of a watch whose position dates from `history_since`.
  Host* pick_to_resume(uint64_t tried, std::optional<unsigned> preferred, TimePoint history_since);
  // The client's next requests follow a write that the other backends may not have seen yet.
  void pin_after_write(const Host& host);
  // The backend to stay on, if it matters now.
  std::optional<unsigned> pinned_slot() const;

  upstream::Work work() const;
  // May change between attempts, as a token becomes known.
  upstream::PoolKey pool() const;

  ClusterView& cluster() const { return cluster_; }
  request::RequestInfo& request() const { return request_; }

 private:
  ClusterView& cluster_;
  Affinity& affinity_;
  request::RequestInfo& request_;
};

}  // namespace kubefront::cluster
