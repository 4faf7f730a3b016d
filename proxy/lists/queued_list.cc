#include "proxy/lists/queued_list.h"

namespace kubefront::lists {
namespace {

constexpr Duration kLongestWaitInQueue = 10s;
constexpr size_t kLargeBytes = 512 * size_t{1024};
constexpr size_t kUsualCompression = 16;

constexpr Duration kCheckInterval = 100ms;
// It gives its place up after so many checks at which the client was behind, or after so long.
constexpr uint8_t kMaxBackloggedChecks = 10;
constexpr Duration kLongestInPlace = 10s;
// Opening events with no marked end are over once they come as slowly as this.
constexpr size_t kQuietBytes = 32 * size_t{1024};
constexpr uint8_t kQuietChecks = 2;

}  // namespace

QueuedList::QueuedList(Context& context, const ListKey& key, ClientId caller, Owner& owner)
    : context_(context),
      owner_(owner),
      entry_(key, caller, {context.loop, Callback::to<&QueuedList::try_again>(this)}),
      timer_(context.loop, Callback::to<&QueuedList::on_timer>(this)),
      since_(now()),
      kind_(key.kind) {}

request::Verdict QueuedList::start() {
  if (try_start() == ListQueue::Answer::kStart) return request::Pass{};
  return request::Suspend{};
}

ListQueue::Answer QueuedList::try_start() {
  const Duration waited = now() - since_;
  const ListQueue::Answer answer = context_.queue.try_start(entry_, waited, now());
  if (answer == ListQueue::Answer::kStart) {
    phase_ = Phase::kStarted;
    since_ = now();
    timer_.start(kCheckInterval);
  } else {
    // It is told when it has a place, but must look for itself whether its cost has become known.
    timer_.start(std::clamp<Duration>(waited / 4, 2ms, 250ms));
  }
  return answer;
}

void QueuedList::on_timer() {
  phase_ == Phase::kWaiting ? try_again() : check_progress();
}

void QueuedList::try_again() {
  if (phase_ != Phase::kWaiting) return;
  const ListQueue::Answer answer = try_start();
  if (answer == ListQueue::Answer::kStart) {
    context_.queue.count_delayed();
    owner_.resume(request::Pass{});
  } else if (now() - since_ >= kLongestWaitInQueue) {
    owner_.resume(request::LocalReply{
        429, "too many large lists are waiting for the apiservers (queue_lists)",
        config::Limit::kListQueue, true});
  } else if (answer == ListQueue::Answer::kAwaitPlace && !std::exchange(was_queued_, true)) {
    owner_.on_list_queued();
  }
}

void QueuedList::note_head(const http::Head& head) {
  if (head.status == 429 || head.status == 504) context_.queue.note_overload(entry_);
  if (head.status != 200) return end();
  until_head_ = now() - since_;
  is_compressed_ = !head.get(http::Name::kContentEncoding).empty();
}

void QueuedList::note_bytes(size_t bytes) {
  const bool was_large = bytes_ >= kLargeBytes;
  bytes_ += bytes * (is_compressed_ ? kUsualCompression : 1);
  if (was_large || bytes_ < kLargeBytes) return;
  context_.queue.learn(entry_, Evidence::kLarge);
  if (phase_ == Phase::kLingering) context_.queue.linger(entry_);
}

void QueuedList::check_progress() {
  const bool is_backlogged = owner_.stream().queued() > 0;
  const bool is_quiet = bytes_ - std::exchange(bytes_at_check_, bytes_) < kQuietBytes;
  quiet_checks_ = until_head_ && is_quiet && !is_backlogged ? quiet_checks_ + 1 : 0;
  const bool is_overdue = now() - since_ >= kLongestInPlace;
  if (kind_ == ListKey::Kind::kWatch && quiet_checks_ >= kQuietChecks) return note_complete();
  // A busy watch never goes quiet, and an aggregated API may send no bookmark.
  if (kind_ != ListKey::Kind::kList && is_overdue && until_head_ && !is_backlogged) return end();

  if (phase_ == Phase::kStarted) {
    if (is_backlogged) ++backlogged_checks_;
    if (backlogged_checks_ >= kMaxBackloggedChecks || is_overdue) {
      phase_ = Phase::kLingering;
      context_.queue.linger(entry_);
    }
  }
  if (phase_ == Phase::kStarted || kind_ != ListKey::Kind::kList) {
    timer_.start(phase_ == Phase::kStarted ? kCheckInterval : 10 * kCheckInterval);
  }
}

// Beside the time for one object, since under load every answer is slow.
bool QueuedList::was_slow() const {
  const std::optional<Duration> get = context_.get_latency.typical(now());
  return *until_head_ >= (get ? std::max<Duration>(10 * *get, 250ms) : 1s);
}

void QueuedList::note_complete() {
  if (phase_ == Phase::kOver || !until_head_) return;
  if (bytes_ < kLargeBytes)
    context_.queue.learn(entry_, was_slow() ? Evidence::kSlow : Evidence::kCheap);
  if (context_.get_latency.shows_overload(now())) {
    context_.queue.note_overload(entry_);
  } else if (backlogged_checks_ <= 1) {  // or its time would be its client's
    const std::chrono::duration<double> took = now() - since_;
    context_.queue.note_speed(entry_,
                              took.count() / static_cast<double>(std::max(bytes_, kLargeBytes)));
  }
  end();
}

void QueuedList::end() {
  release();
  owner_.on_list_over();
}

void QueuedList::release() {
  if (std::exchange(phase_, Phase::kOver) == Phase::kOver) return;
  timer_.stop();
  context_.queue.leave(entry_);
}

}  // namespace kubefront::lists
