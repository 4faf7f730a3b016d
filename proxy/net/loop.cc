#include "proxy/net/loop.h"

#include <event2/event.h>
#include <sys/eventfd.h>

#include "files/error.h"

namespace kubefront::net {

Event::Event(Loop& loop, int fd, short what, Callback callback) : callback_(callback) {
  event_assign(
      &event_, loop.base(), fd, what,
      [](evutil_socket_t, short, void* self) { static_cast<Event*>(self)->callback_(); }, this);
}

Event::~Event() {
  event_del(&event_);
}

void Timer::start(Duration delay) {
  const auto micros = std::chrono::ceil<std::chrono::microseconds>(std::max(delay, Duration{}));
  const timeval timeout{micros.count() / 1'000'000, micros.count() % 1'000'000};
  event_add(&event_, &timeout);
}

void Timer::stop() {
  event_del(&event_);
}

Readiness::Readiness(Loop& loop, int fd, For direction, Callback callback)
    : Event(loop, fd, direction == For::kReading ? EV_READ | EV_PERSIST : EV_WRITE | EV_PERSIST,
            callback) {}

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

Loop::Loop() : base_(event_base_new()), doorbell_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!base_ || !doorbell_) {
    throw Error("cannot create an event loop; raise the descriptor limit or lower `workers`");
  }
  doorbell_rang_.emplace(*this, doorbell_.get(), Readiness::For::kReading,
                         Callback::to<&Loop::run_posted>(this));
  doorbell_rang_->enable(true);
}

Loop::~Loop() {
  finish_turn();
}

void Loop::run() {
  while (!stopping_) run_one_turn();
}

void Loop::run_one_turn() {
  now_.reset();
  this_turn_.splice(this_turn_.end(), next_turn_);
  event_base_loop(base_.get(), this_turn_.empty() ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
  while (!this_turn_.empty()) {
    const Task& task = this_turn_.front();
    this_turn_.pop_front();
    task.run();
  }
  finish_turn();
}

void Loop::dispose(std::unique_ptr<Disposable> object) {
  if (object) disposed_.push_back(std::move(object));
}

void Loop::finish_turn() {
  // In order of disposal, since parts are disposed of before their owners. The list may grow.
  for (size_t i = 0; i < disposed_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    const std::unique_ptr<Disposable> doomed = std::move(disposed_[i]);
  }
  disposed_.clear();
}

void Loop::post(std::function<void()> work) {
  const std::lock_guard lock(mailbox_mutex_);
  if (mailbox_.empty()) eventfd_write(doorbell_.get(), 1);
  mailbox_.push_back(std::move(work));
}

void Loop::run_posted() {
  std::vector<std::function<void()>> batch;
  {
    const std::lock_guard lock(mailbox_mutex_);
    eventfd_t rings = 0;
    eventfd_read(doorbell_.get(), &rings);
    batch.swap(mailbox_);
  }
  for (const auto& work : batch) work();
}

}  // namespace kubefront::net
