#pragma once

#include <event2/event_struct.h>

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

// A libevent event that lives inside its owner.
class Event {
 public:
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

 protected:
  Event(Loop& loop, int fd, short what, Callback callback);
  ~Event();

  event event_{};

 private:
  Callback callback_;
};

class Timer : Event {
 public:
  Timer(Loop& loop, Callback callback) : Event(loop, -1, 0, callback) {}

  // Fires once. Replaces an earlier start.
  void start(Duration delay);
  void stop();
};

// Calls back on every turn in which a descriptor is ready, while enabled.
class Readiness : Event {
 public:
  enum class For { kReading, kWriting };

  Readiness(Loop& loop, int fd, For direction, Callback callback);

  void enable(bool enabled);

 private:
  bool enabled_ = false;
};

// One thread's event loop. A turn handles what is ready, then runs the tasks that this asked for
// (so each connection writes once), then destroys what was disposed of.
class Loop {
 public:
  // Throws Error.
  Loop();
  ~Loop();

  void run();
  void run_one_turn();
  void stop() { stopping_ = true; }

  // Read once per turn.
  TimePoint now() {
    if (!now_) now_ = Clock::now();
    return *now_;
  }

  void defer(Task& task) {
    if (!task.is_linked()) this_turn_.push_back(task);
  }
  // Lets other connections go first.
  void defer_to_next_turn(Task& task) {
    if (!task.is_linked()) next_turn_.push_back(task);
  }
  void dispose(std::unique_ptr<Disposable> object);
  // Destroys what was disposed of, for an owner that is about to go itself.
  void finish_turn();

  // The only member that other threads may call.
  void post(std::function<void()> work);

  event_base* base() const { return base_.get(); }

 private:
  struct FreeBase {
    void operator()(event_base* base) const;
  };

  void run_posted();

  std::unique_ptr<event_base, FreeBase> base_;
  std::optional<TimePoint> now_;
  IntrusiveList<Task> this_turn_;
  IntrusiveList<Task> next_turn_;
  std::vector<std::unique_ptr<Disposable>> disposed_;
  bool stopping_ = false;

  Descriptor doorbell_;
  std::optional<Readiness> doorbell_rang_;
  std::mutex mailbox_mutex_;
  std::vector<std::function<void()>> mailbox_;
};

}  // namespace kubefront::net
