#pragma once

#include <vector>

#include "proxy/watch/member.h"
#include "proxy/watch/sharing_metrics.h"

namespace kubefront::watch {

// Events that were waiting for a new stream have come by then, and may put it ahead.
inline constexpr Duration kTimeToShowALead = 250ms;
// A follower that asks for bookmarks spends this long before its timeout on a watch of its own.
inline constexpr Duration kLastSecondsAlone = 4s;

// Equal watches on one upstream stream. That stream is the leader's own watch, with its credential
// and its timeout, so kubefront asks for nothing that no client asked for. Each follower was
// admitted by an apiserver, keeps its own position, and can go on alone from there at any time.
//
// A follower must not keep access for longer than it would directly, where a restart ends its
// watch. So it is admitted again when the apiserver that admitted it goes, when the stream changes
// its apiserver, and every hour.
//
// Events reach the followers in rounds, a part of them in each turn of the loop. That bounds the
// copies in memory and the wait of other clients, and under load it gathers events into one write.
class SharedWatch {
 public:
  SharedWatch(net::Loop& loop, Member& leader, Counts& counts);
  SharedWatch(const SharedWatch&) = delete;
  SharedWatch& operator=(const SharedWatch&) = delete;
  ~SharedWatch();

  // Does nothing for one that might lose or be late with an event. If the leader is the one that is
  // late, it is moved.
  void try_to_add(Member& member);
  void remove(Member& member);

  // Null during a handover.
  Member* leader() const { return leader_; }
  bool is_led_by(const Member& member) const { return &member == leader_; }
  bool has_followers() const { return !due_.empty() || !served_.empty(); }
  // From the leader.
  void publish(const kube::WatchEvent& event);
  void note_upstream_change();
  void note_new_stream();
  // The leader's backend is held back by this many bytes.
  size_t backlog() const { return round_.bytes + next_round_.bytes; }
  // Every member goes on alone.
  void dissolve(Fallback reason);
  // For our own shutdown. Each gets its events until then.
  void end_followers_in_turn();

  // Call a few times a second. False once it has no follower, and may be destroyed.
  bool check(const config::Config& config);

 private:
  struct StoredEvent {
    kube::EventType type;
    uint64_t position;
    std::string version;
    std::string bytes;
  };
  struct Round {
    std::vector<StoredEvent> events;
    size_t bytes = 0;
  };

  bool may_follow(Member& member);
  bool is_keeping_up_with(Member& member);
  void pump();
  void finish_round();
  void serve(Member& follower);
  void set_leader(Member& member);
  void replace_leader(TimePoint may_share_at);
  void promote_a_follower();
  void readmit_those_due();
  void on_readmission(Member& follower, Readmission::Outcome outcome, unsigned slot);
  void release(Member& follower);
  void fall_back(Member& follower, Fallback reason);

  net::Loop& loop_;
  Counts& counts_;
  Member* leader_ = nullptr;   // null during a handover
  IntrusiveList<Member> due_;  // followers that have not had `round_`
  IntrusiveList<Member> served_;
  Round round_;
  Round next_round_;
  uint64_t position_;     // of the last event that was published
  uint64_t last_change_;  // the stream has had no later one, but those in the rounds
  TimePoint streaming_at_;
  TimePoint leader_since_;
  TimePoint upstream_changed_at_ = kLongAgo;
  TimePoint admissions_checked_at_;
  net::Task pump_;
};

// Whether it streams from a known position, and its client keeps up.
bool is_fit_to_share(Member& member, TimePoint now);

}  // namespace kubefront::watch
