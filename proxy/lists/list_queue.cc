#include "proxy/lists/list_queue.h"

#include <boost/container_hash/hash.hpp>

namespace kubefront::lists {
namespace {

// Lists of unknown cost that may run at once.
constexpr size_t kTrialsPerList = 8;
constexpr size_t kTrialsPerCaller = 32;  // of one resource
constexpr size_t kTrialsPerSuspect = 2;  // whose other lists of that resource were expensive
// The first two double this often for a list that waits, in case no answer comes to learn from.
constexpr Duration kTrialsDoubleAfter = 500ms;

// Beyond the limit, for callers that have no list running.
constexpr size_t kSparePlaces = 2;
constexpr size_t kMaxLingeringPerCaller = 16;
// A controller lists many different things as it starts, and then stops. That is no storm.
constexpr double kBurst = 32;
constexpr double kBurstRefillPerSecond = 0.5;

uint64_t combined(uint64_t first, uint64_t second) {
  boost::hash_combine(first, second);
  return first;
}

}  // namespace

ListQueue::Entry::Entry(const ListKey& key, ClientId caller, net::RemoteCallback on_turn)
    : list_(key.list),
      callers_resource_(combined(key.resource, caller)),
      caller_(caller),
      on_turn_(std::move(on_turn)) {}

ListQueue::Answer ListQueue::try_start(Entry& entry, Duration waited, TimePoint now) {
  const std::lock_guard lock(mutex_);
  if (entry.state_ == State::kRunning) return Answer::kStart;
  const auto start_as = [&](State state) {
    move(entry, state);
    return Answer::kStart;
  };
  const Cost cost = costs_.cost_of(entry.list_);
  if (cost == Cost::kCheap) return start_as(State::kOutside);

  static const Caller kNewcomer;
  const auto found = callers_.find(entry.caller_);
  const Caller& caller = found != callers_.end() ? found->second : kNewcomer;
  const bool lingers = caller.lingering >= kMaxLingeringPerCaller;
  if (cost == Cost::kUnknown && !lingers) {
    if (costs_.cost_of(entry.callers_resource_) != Cost::kExpensive) {
      return has_room_for_trial(entry, kTrialsPerCaller, waited) ? start_as(State::kTrial)
                                                                 : Answer::kAwaitCost;
    }
    if (has_room_for_trial(entry, kTrialsPerSuspect, 0s)) return start_as(State::kTrial);
  }
  if (entry.state_ == State::kWaiting) return Answer::kAwaitPlace;
  if ((caller.waiting.empty() && has_place_for(caller)) ||
      (!lingers && may_exceed_limit(entry, now))) {
    return start_as(State::kRunning);
  }
  entry.on_turn_.arm();
  move(entry, State::kWaiting);
  return Answer::kAwaitPlace;
}

bool ListQueue::has_room_for_trial(const Entry& entry, size_t for_caller, Duration waited) const {
  const auto doublings = static_cast<unsigned>(waited / kTrialsDoubleAfter);
  const auto is_below = [&](uint64_t key, size_t most) {
    const auto found = in_flight_.find(key);
    return found == in_flight_.end() || found->second >> std::min(doublings, 32U) < most;
  };
  return is_below(entry.list_, kTrialsPerList) && is_below(entry.callers_resource_, for_caller);
}

bool ListQueue::has_place_for(const Caller& caller) const {
  return caller.lingering < kMaxLingeringPerCaller &&
         stats_.running < limit_.get() + (caller.running == 0 ? kSparePlaces : 0);
}

bool ListQueue::may_exceed_limit(const Entry& entry, TimePoint now) {
  return turns_.empty() && !in_flight_.contains(entry.list_) &&
         bursts_.take(now, kBurstRefillPerSecond, kBurst);
}

// The caller with the fewest running goes first, and equals take turns.
void ListQueue::start_waiting_lists() {
  while (stats_.running < limit_.get() + kSparePlaces) {
    Caller* next = nullptr;
    for (Caller& caller : turns_) {
      if (has_place_for(caller) && (next == nullptr || caller.running < next->running))
        next = &caller;
      if (next != nullptr && next->running == 0) break;
    }
    if (next == nullptr) return;
    next->unlink();
    turns_.push_back(*next);
    Entry& entry = next->waiting.front();
    move(entry, State::kRunning);
    entry.on_turn_.post();
  }
}

void ListQueue::move(Entry& entry, State next) {
  if (entry.state_ == next) return;
  const State before = entry.state_;
  count(entry, -1);
  entry.state_ = next;
  count(entry, 1);
  if (before == State::kOutside || before == State::kTrial) return;
  const auto caller = callers_.find(entry.caller_);
  if (caller->second.waiting.empty() && caller->second.running + caller->second.lingering == 0) {
    callers_.erase(caller);
  }
}

// Adds the entry to what its state counts against, or takes it off.
void ListQueue::count(Entry& entry, int change) {
  const State state = entry.state_;
  if (state == State::kTrial || state == State::kRunning) {
    for (const uint64_t key : {entry.list_, entry.callers_resource_}) {
      // A suspect's new lists are tried beside those that run, so that a cheap one need not wait.
      if (state == State::kRunning && key != entry.list_) continue;
      if ((in_flight_[key] += change) == 0) in_flight_.erase(key);
    }
  }
  if (state == State::kOutside || state == State::kTrial) return;
  Caller& caller = callers_[entry.caller_];
  if (state == State::kRunning) {
    caller.running += change;
    stats_.running += change;
  } else if (state == State::kLingering) {
    caller.lingering += change;
  } else {
    stats_.waiting += change;
    change > 0 ? caller.waiting.push_back(entry) : entry.unlink();
    if (caller.waiting.empty()) caller.unlink();
    if (!caller.waiting.empty() && !caller.is_linked()) turns_.push_back(caller);
  }
}

void ListQueue::learn(Entry& entry, Evidence evidence) {
  const std::lock_guard lock(mutex_);
  costs_.learn(entry.list_, evidence);
  costs_.learn(entry.callers_resource_, evidence);
  if (evidence == Evidence::kLarge && entry.state_ != State::kLingering)
    move(entry, State::kRunning);
}

void ListQueue::linger(Entry& entry) {
  const std::lock_guard lock(mutex_);
  if (entry.state_ != State::kOutside) move(entry, State::kLingering);
  start_waiting_lists();
}

void ListQueue::leave(Entry& entry) {
  const std::lock_guard lock(mutex_);
  entry.on_turn_.cancel();
  if (entry.state_ == State::kOutside) return;
  move(entry, State::kOutside);
  start_waiting_lists();
}

void ListQueue::note_speed(const Entry& entry, double seconds_per_byte) {
  const std::lock_guard lock(mutex_);
  if (entry.state_ != State::kRunning) return;
  const bool had_few_rivals = stats_.running <= AdaptiveLimit::kFirst;
  if (const auto slowdown = costs_.slowdown_of(entry.list_, seconds_per_byte, had_few_rivals)) {
    limit_.note_finished(stats_.running, *slowdown);
  }
}

void ListQueue::note_overload(const Entry& entry) {
  const std::lock_guard lock(mutex_);
  if (entry.state_ == State::kRunning && stats_.running >= limit_.get()) limit_.note_overload();
}

void ListQueue::count_delayed() {
  const std::lock_guard lock(mutex_);
  ++stats_.delayed;
}

QueueStats ListQueue::stats() const {
  const std::lock_guard lock(mutex_);
  QueueStats stats = stats_;
  stats.limit = limit_.get();
  return stats;
}

}  // namespace kubefront::lists
