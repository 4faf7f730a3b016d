#pragma once

#include "proxy/request/request_info.h"
#include "proxy/route/cluster_view.h"

namespace kubefront::route {

// What routing remembers of one client connection.
struct Affinity {
  std::optional<unsigned> slot;          // the backend to stay with, at the times when that matters
  std::optional<unsigned> process_slot;  // the one that has answered about its own process
  TimePoint pinned_until = kLongAgo;
  std::vector<upstream::AdaptiveWeight> weights;  // by slot; empty until an answer has been poor
};

// Where one request may go: which backends, and which of their connections.
class Route {
 public:
  Route(ClusterView& cluster, Affinity& affinity, request::RequestInfo& request)
      : cluster_(cluster), affinity_(affinity), request_(request) {}

  // For a request that has no response yet. Null if no backend is left.
  Host* pick(uint64_t tried);
  // For a request that has been answered once, as for the rest of a watch or a second opinion. It
  // prefers a backend that has been up since `history_since`, and moves no client's affinity.
  Host* pick_follow_up(uint64_t tried, std::optional<unsigned> preferred, TimePoint history_since);
  // `latency` is the time that the backend took.
  void note_response(Host& host, int status, Duration latency);
  // The backend to stay on, if it matters now.
  std::optional<unsigned> pinned_slot() const;

  upstream::Work work() const;
  // May change between attempts, as a token becomes known.
  upstream::PoolKey pool() const;

  ClusterView& cluster() const { return cluster_; }
  request::RequestInfo& request() const { return request_; }

 private:
  Host* reserve(uint64_t tried) const;
  uint64_t avoided(bool may_try) const;
  void pin_after_write(const Host& host);

  ClusterView& cluster_;
  Affinity& affinity_;
  request::RequestInfo& request_;
};

}  // namespace kubefront::route
