#pragma once

#include <event2/event_struct.h>

#include <boost/intrusive/set.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "proxy/base/callback.h"
#include "proxy/base/clock.h"
#include "proxy/base/descriptor.h"
#include "proxy/base/intrusive_list.h"

namespace kubefront::net {

class Loop;

// Something that a Loop can destroy at the end of its turn, when no callback runs inside it.
class Disposable {
 public:
  Disposable() = default;
  Disposable(const Disposable&) = delete;
  Disposable& operator=(const Disposable&) = delete;
  virtual ~Disposable() = default;
};

// Work that runs once, however often it is asked for. Destroying it cancels it.
class Task : public ListHook<Task> {
 public:
  explicit Task(Callback callback) : callback_(callback) {}

  void run() const { callback_(); }

 private:
  Callback callback_;
};

using TimerHook =
    boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>,
                                    boost::intrusive::optimize_size<true>>;

// Runs on its loop's clock rather than libevent's, so that a test can supply the time.
class Timer : public TimerHook {
 public:
  Timer(Loop& loop, Callback callback) : loop_(loop), callback_(callback) {}

  // Fires once, on a later turn. Replaces an earlier start.
  void start(Duration delay);
  void stop() { unlink(); }
  bool operator<(const Timer& other) const { return deadline_ < other.deadline_; }

 private:
  friend class Loop;

  Loop& loop_;
  Callback callback_;
  TimePoint deadline_;
};

// Calls back on every turn in which a descriptor is ready, while enabled.
class Readiness {
 public:
  enum class For { kReading, kWriting };

  Readiness(Loop& loop, int fd, For direction, Callback callback);
  Readiness(const Readiness&) = delete;
  Readiness& operator=(const Readiness&) = delete;
  ~Readiness() { enable(false); }

  void enable(bool enabled);

 private:
  event event_{};
  Callback callback_;
  bool enabled_ = false;
};

// One thread's event loop. A turn handles ready descriptors, then timers, then the tasks that these
// asked for (so each connection writes once), and then destroys what was disposed of.
class Loop {
 public:
  // Throws Error.
  explicit Loop(std::function<TimePoint()> clock = Clock::now);
  ~Loop();

  void run();
  void run_one_turn();
  void stop() { stopping_ = true; }

  // Read once in a turn, and every time outside one, since work there may take long.
  TimePoint now() {
    if (!now_ || !in_turn_) now_ = clock_();
    return *now_;
  }

  void defer(Task& task) {
    if (!task.is_linked()) this_turn_.push_back(task);
  }
  // Runs it before any further descriptor is handled.
  void defer_urgently(Task& task);
  // Lets other connections go first.
  void defer_to_next_turn(Task& task) {
    if (!task.is_linked()) next_turn_.push_back(task);
  }
  // For costly work that can wait, and that thousands may ask for at once. A few run in each turn.
  void defer_in_batches(Task& task) {
    if (!task.is_linked()) batched_.push_back(task);
  }
  void dispose(std::unique_ptr<Disposable> object);
  // Destroys what was disposed of, ahead of time. No callback of those objects may be running.
  void finish_turn();

  // The only member that other threads may call.
  void post(std::function<void()> work);

 private:
  friend class Readiness;
  friend class Timer;

  struct FreeBase {
    void operator()(event_base* base) const;
  };

  void set_alarm();
  void run_timers();
  void run_posted();
  static void run_first(IntrusiveList<Task>& tasks);

  std::unique_ptr<event_base, FreeBase> base_;
  std::function<TimePoint()> clock_;
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
  event alarm_{};  // ends the wait for the earliest timer
  TimePoint alarm_at_ = TimePoint::max();
  std::optional<TimePoint> now_;
  IntrusiveList<Task> this_turn_;
  IntrusiveList<Task> next_turn_;
  IntrusiveList<Task> batched_;
  std::vector<std::unique_ptr<Disposable>> disposed_;
  bool in_turn_ = false;
  bool stopping_ = false;

  Descriptor wakeup_;
  std::optional<Readiness> woken_;
  std::mutex posted_mutex_;
  std::vector<std::function<void()>> posted_;
};

}  // namespace kubefront::net
