#pragma once

#include "proxy/watch/feed.h"
#include "proxy/watch/member.h"

namespace kubefront::watch {

// The followers of one shared watch on one worker. Each was admitted by an apiserver, keeps its own
// position, and can go on alone from there at any time.
//
// A follower must not keep access for longer than it would directly, where a restart ends its
// watch. So it is admitted again when the apiserver that admitted it goes, when the stream changes
// its apiserver, and every hour.
//
// Events reach the followers in rounds, a part of them in each turn of the loop. That bounds the
// copies in memory and the wait of other clients, and under load it gathers events into one write.
class Followers {
 public:
  Followers(route::ClusterView& cluster, Feed& feed) : cluster_(cluster), feed_(feed) {}
  Followers(const Followers&) = delete;
  Followers& operator=(const Followers&) = delete;
  ~Followers();

  bool empty() const { return due_.empty() && served_.empty(); }
  // It gives up its own stream.
  void add(Member& member, const Feed::View& view);
  void remove(Member& follower);

  bool is_in_round() const { return !round_.events.empty(); }
  void begin_round(Feed::Round round);
  // Does one turn's part of the round.
  void serve_some();

  // Between rounds. Null if there is none.
  Member* best_to_lead();
  // Call a few times a second.
  void readmit_those_due(TimePoint stream_moved_at);
  void fall_back_all(Fallback reason);
  void end_all(Subscriber::Ending ending);
  // For our own shutdown. Each gets its events until then.
  void end_in_turn();

 private:
  void serve(Member& follower);
  void fall_back(Member& follower, Fallback reason);
  void on_readmission(Member& follower, Readmission::Outcome outcome, unsigned slot);
  TimePoint now() const { return cluster_.loop().now(); }

  route::ClusterView& cluster_;
  Feed& feed_;
  IntrusiveList<Member> due_;  // those that have not had `round_`
  IntrusiveList<Member> served_;
  Feed::Round round_;
  TimePoint admissions_checked_at_ = kLongAgo;
};

// Followers on all workers are compared by this.
Feed::Bid::Rank rank_to_lead(Member& follower, TimePoint now);

}  // namespace kubefront::watch
