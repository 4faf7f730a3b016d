#pragma once

#include <mutex>

#include "proxy/base/fair_share.h"
#include "proxy/base/token_bucket.h"
#include "proxy/lists/adaptive_limit.h"
#include "proxy/lists/cost_table.h"
#include "proxy/lists/list_key.h"
#include "proxy/net/remote_callback.h"

namespace kubefront::lists {

struct QueueStats {
  size_t limit = 0;
  size_t running = 0;
  size_t waiting = 0;
  uint64_t delayed = 0;
};

// Lets expensive lists through a few at a time, and gives each caller an equal share of the
// places. All workers share it.
class ListQueue {
 public:
  // One request. Its worker owns it, and must call leave() before destroying it.
  class Entry : public ListHook<Entry> {
   public:
    Entry(const ListKey& key, ClientId caller, net::RemoteCallback on_turn);

   private:
    friend class ListQueue;

    enum class State : uint8_t {
      kOutside,    // it holds nothing
      kWaiting,    // for a place
      kTrial,      // it runs, so that we learn its cost
      kRunning,    // it has a place
      kLingering,  // it has given its place up, and counts only against its caller
    };

    const uint64_t list_;
    const uint64_t callers_resource_;  // stands for the caller's lists that we have not seen yet
    const ClientId caller_;
    net::RemoteCallback on_turn_;
    State state_ = State::kOutside;
  };

  enum class Answer : uint8_t {
    kStart,
    kAwaitCost,   // enough lists like it are being tried
    kAwaitPlace,  // on_turn follows when it has one
  };

  // Unless it may start, call again soon.
  Answer try_start(Entry& entry, Duration waited, TimePoint now);
  // One that turns out to be large takes a place, even beyond the limit.
  void learn(Entry& entry, Evidence evidence);
  // For one that is slow to end, as when its client does not read.
  void linger(Entry& entry);
  void leave(Entry& entry);

  // These two tell the limit how a list went. Call them before leave().
  void note_speed(const Entry& entry, double seconds_per_byte);
  void note_overload(const Entry& entry);

  void count_delayed();
  QueueStats stats() const;

 private:
  using State = Entry::State;

  struct Caller : ListHook<Caller> {
    IntrusiveList<Entry> waiting;
    size_t running = 0;
    size_t lingering = 0;
  };

  bool has_room_for_trial(const Entry& entry, size_t for_caller, Duration waited) const;
  bool has_place_for(const Caller& caller) const;
  bool may_exceed_limit(const Entry& entry, TimePoint now);
  void move(Entry& entry, State next);
  void count(Entry& entry, int change);
  void start_waiting_lists();

  mutable std::mutex mutex_;
  CostTable costs_;
  AdaptiveLimit limit_;
  TokenBucket bursts_;
  std::unordered_map<ClientId, Caller> callers_;    // only those with a list in it
  IntrusiveList<Caller> turns_;                     // those that wait; the next one first
  std::unordered_map<uint64_t, size_t> in_flight_;  // trials by both keys, and running lists
  QueueStats stats_;
};

}  // namespace kubefront::lists
