#include "proxy/net/loop.h"

#include <event2/event.h>
#include <sys/eventfd.h>

#include "files/error.h"
#include "proxy/net/event_memory.h"

namespace kubefront::net {
namespace {

constexpr int kBatch = 16;

event_base* new_base() {
  pool_libevent_memory();
  return event_base_new();
}

}  // namespace

void Timer::start(Duration delay) {
  unlink();
  deadline_ = loop_.now() + std::max(delay, Duration{1});
  loop_.timers_.insert(*this);
}

Readiness::Readiness(Loop& loop, int fd, For direction, Callback callback) : callback_(callback) {
  event_assign(
      &event_, loop.base_.get(), fd, EV_PERSIST | (direction == For::kReading ? EV_READ : EV_WRITE),
      [](evutil_socket_t, short, void* self) { static_cast<Readiness*>(self)->callback_(); }, this);
}

void Readiness::enable(bool enabled) {
  if (enabled == enabled_) return;
  enabled_ = enabled;
  if (enabled) {
    event_add(&event_, nullptr);
  } else {
    event_del(&event_);
  }
}

void Loop::FreeBase::operator()(event_base* base) const {
  event_base_free(base);
}

Loop::Loop(std::function<TimePoint()> clock)
    : base_(new_base()), clock_(std::move(clock)), wakeup_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!base_ || !wakeup_) {
    throw Error("cannot create an event loop; raise the descriptor limit or lower `workers`");
  }
  evtimer_assign(
      &alarm_, base_.get(),
      [](evutil_socket_t, short, void* at) { *static_cast<TimePoint*>(at) = TimePoint::max(); },
      &alarm_at_);
  woken_.emplace(*this, wakeup_.get(), Readiness::For::kReading,
                 Callback::to<&Loop::run_posted>(this));
  woken_->enable(true);
}

Loop::~Loop() {
  finish_turn();
  event_del(&alarm_);
}

void Loop::run() {
  while (!stopping_) run_one_turn();
}

void Loop::run_one_turn() {
  now_.reset();
  in_turn_ = true;
  this_turn_.splice(this_turn_.end(), next_turn_);
  set_alarm();
  const bool may_wait = this_turn_.empty() && batched_.empty();
  event_base_loop(base_.get(), may_wait ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
  run_timers();
  for (int i = 0; i < kBatch && !batched_.empty(); ++i) run_first(batched_);
  while (!this_turn_.empty()) run_first(this_turn_);
  finish_turn();
  in_turn_ = false;
}

void Loop::run_first(IntrusiveList<Task>& tasks) {
  const Task& task = tasks.front();
  tasks.pop_front();
  task.run();
}

// An alarm that is too early is left alone, since most timers are stopped before they fire.
void Loop::set_alarm() {
  if (timers_.empty() || timers_.begin()->deadline_ >= alarm_at_) return;
  alarm_at_ = timers_.begin()->deadline_;
  const auto micros =
      std::chrono::ceil<std::chrono::microseconds>(std::max(alarm_at_ - clock_(), Duration{}));
  const timeval timeout{micros.count() / 1'000'000, micros.count() % 1'000'000};
  event_add(&alarm_, &timeout);
}

void Loop::run_timers() {
  while (!timers_.empty() && timers_.begin()->deadline_ <= now()) {
    const Callback callback = timers_.begin()->callback_;  // it may destroy its timer
    timers_.erase(timers_.begin());
    callback();
  }
}

// The descriptors that were ready keep their places, for the next turn.
void Loop::defer_urgently(Task& task) {
  task.unlink();
  this_turn_.push_front(task);
  event_base_loopbreak(base_.get());
}

void Loop::dispose(std::unique_ptr<Disposable> object) {
  if (object) disposed_.push_back(std::move(object));
}

void Loop::finish_turn() {
  // In order of disposal, since parts are disposed of before their owners. The list may grow.
  for (size_t i = 0; i < disposed_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    const std::unique_ptr<Disposable> doomed = std::move(disposed_[i]);
  }
  constexpr size_t kUsualCount = 1024;
  disposed_.clear();
  if (disposed_.capacity() > kUsualCount) disposed_.shrink_to_fit();
}

void Loop::post(std::function<void()> work) {
  const std::lock_guard lock(posted_mutex_);
  if (posted_.empty()) eventfd_write(wakeup_.get(), 1);
  posted_.push_back(std::move(work));
}

void Loop::run_posted() {
  std::vector<std::function<void()>> batch;
  {
    const std::lock_guard lock(posted_mutex_);
    eventfd_t count = 0;
    eventfd_read(wakeup_.get(), &count);
    batch.swap(posted_);
  }
  for (const auto& work : batch) work();
}

}  // namespace kubefront::net
