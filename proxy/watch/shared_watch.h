#pragma once

#include "proxy/kube/custom_resources.h"
#include "proxy/watch/followers.h"

namespace kubefront::watch {

// One worker's part of a set of equal watches: those that wait to join, its followers, and perhaps
// the leader. The process has one upstream stream for them all. That stream is the leader's own
// watch, with its credential and its timeout, so kubefront asks for nothing that no client asked
// for.
class SharedWatch {
 public:
  // `custom` names the resource unless it is built in.
  SharedWatch(route::ClusterView& cluster, std::shared_ptr<Feed> feed,
              const kube::CustomResources& known, std::optional<kube::CustomResource> custom);
  ~SharedWatch();

  // It keeps its own stream until it joins, in a sweep.
  void add(Member& member);
  // For the leader or a follower.
  void remove(Member& member);
  bool is_led_by(const Member& member) const { return &member == leader_; }

  // From the leader.
  void publish(const kube::WatchEvent& event);
  void note_upstream_change();
  void note_new_stream();
  // The leader's backend is held back by this many bytes.
  size_t backlog() const { return tap_.backlog(); }
  // Every member on every worker goes on alone.
  void dissolve(Fallback reason);

  // Call one of these a few times a second.
  void sweep();
  void turn_off();
  bool empty() const { return leader_ == nullptr && followers_.empty() && waiting_.empty(); }

 private:
  void on_news();
  void gather();

  void hold_election();
  void lead(Member& member);
  void promote(Member& follower);
  void check_leader();
  void describe_stream();
  Member& release_leader();
  void replace_leader(TimePoint may_share_at);

  // Only streams that began then or later are sure to be equal.
  TimePoint equal_since() const;
  bool is_stream_outdated() const { return source_.began_at < equal_since(); }
  TimePoint now() const { return cluster_.loop().now(); }

  route::ClusterView& cluster_;
  const kube::CustomResources& known_;
  const std::optional<kube::CustomResource> custom_;
  Feed::Tap tap_;
  IntrusiveList<Member> waiting_;  // the longest first
  Followers followers_;
  Feed::News news_;  // that came with the present round

  Member* leader_ = nullptr;  // if it is on this worker
  Feed::Source source_;       // the leader's stream, then
  TimePoint up_to_date_at_;   // when that was last not outdated
};

}  // namespace kubefront::watch
