#pragma once

#include <atomic>
#include <mutex>
#include <tuple>
#include <vector>

#include "proxy/kube/watch_event.h"
#include "proxy/net/remote_callback.h"
#include "proxy/upstream/backend.h"
#include "proxy/watch/sharing_metrics.h"

namespace kubefront::watch {

// Carries the events of one shared watch from its leader's worker to every worker that has equal
// watches. Each of those holds a Tap. An event is stored once, until the last tap has used it, and
// the leader's backend is held back by the slowest.
class Feed {
 public:
  class Tap;

  struct Event {
    kube::EventType type;
    uint64_t position;
    uint64_t previous_change;  // no change lies between that one and this event
    std::string version;
    std::string bytes;
  };
  struct Round {
    std::vector<std::shared_ptr<const Event>> events;
    size_t bytes = 0;
  };

  // The leader's upstream stream.
  struct Source {
    std::shared_ptr<const upstream::Backend> backend;  // null while nobody may join
    uint64_t start = 0;  // the stream proves nothing of the versions before this one
    TimePoint began_at = kLongAgo;
    TimePoint moved_at = kLongAgo;     // when it last had to change its apiserver
    std::optional<TimePoint> lost_at;  // while there is no stream
  };

  // The feed at one moment, as one tap sees it.
  struct View {
    Source source;
    uint64_t position;     // of the last event that was published
    uint64_t last_change;  // the tap holds every later one, or has yet to get it
    bool has_events;       // for this tap
    size_t backlog;        // of the slowest tap, in bytes
  };

  // What a tap has missed. The last two apply after the round.
  struct News {
    Round round;
    bool is_deposed = false;            // this tap's leader is late with an event
    std::optional<Fallback> dissolved;  // every follower goes on alone
    bool is_over = false;               // every follower ends
  };

  // A worker's best candidate for the lead. The lowest rank wins.
  struct Bid {
    enum class Role : uint8_t { kFollower, kWaiting, kNobody };
    using Rank = std::tuple<Role, uint64_t, bool, Duration, TimePoint>;

    Role role() const { return std::get<Role>(rank); }

    Rank rank{Role::kNobody, 0, false, {}, {}};
    size_t waiting = 0;  // how many could begin to share; it takes two
    uint64_t position = 0;
    uint64_t last_change = 0;  // of one that waits
  };

  std::atomic<size_t> followers = 0;  // on all workers

 private:
  size_t backlog() const;
  Tap* winner() const;

  std::mutex mutex_;  // it guards the taps' shared members too
  std::vector<Tap*> taps_;
  Tap* leader_ = nullptr;
  Source source_;
  uint64_t position_ = 0;
  uint64_t last_change_ = 0;
};

// One worker's end of a Feed. Only that worker calls it.
class Feed::Tap {
 public:
  // `on_news` runs on `loop` when the tap has news, may win the lead, or leads and has less
  // backlog.
  Tap(std::shared_ptr<Feed> feed, net::Loop& loop, Callback on_news);
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  ~Tap();

  Feed& feed() const { return *feed_; }
  View view() const;
  // Call between rounds.
  News take_news();
  // Returns whether there is more news.
  bool finish_round();
  // Has `on_news` run again, after other connections have had their turn.
  void continue_later() { loop_.defer_to_next_turn(task_); }

  // The feed has no leader, and this tap has passed all its events on.
  bool may_bid() const;
  // True if this tap now leads. That takes a bid from every tap.
  bool bid(const Bid& bid);
  // Asks the leader to step down.
  void depose();

  // For the tap that leads.
  void describe(const Source& source);
  // The event must have a position.
  void publish(const kube::WatchEvent& event);
  size_t backlog() const;
  // Each of these gives up the lead.
  void resign() { resign_with({}, false); }
  void dissolve(Fallback reason) { resign_with(reason, false); }
  void end_all() { resign_with({}, true); }

 private:
  friend class Feed;

  void resign_with(std::optional<Fallback> dissolved, bool is_over);
  // These need the lock.
  void wake(Tap& tap);
  void wake_winner();
  void schedule() { loop_.defer(task_); }

  const std::shared_ptr<Feed> feed_;
  net::Loop& loop_;
  net::Task task_;
  net::RemoteCallback remote_;

  // Under the feed's lock.
  News news_;
  std::shared_ptr<const Event> round_start_;  // null between rounds
  size_t round_bytes_ = 0;
  std::optional<Bid> bid_;
  bool is_woken_ = false;
};

}  // namespace kubefront::watch
