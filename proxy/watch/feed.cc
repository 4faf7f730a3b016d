#include "proxy/watch/feed.h"

#include <algorithm>

#include "proxy/kube/watch_cursor.h"

namespace kubefront::watch {

size_t Feed::backlog() const {
  size_t most = 0;
  for (const Tap* tap : taps_) most = std::max(most, tap->round_bytes_ + tap->news_.round.bytes);
  return most;
}

// Null while there is a leader, a bid is missing, or nobody would follow.
Feed::Tap* Feed::winner() const {
  if (leader_ != nullptr) return nullptr;
  Tap* best = nullptr;
  size_t waiting = 0;
  for (Tap* tap : taps_) {
    if (!tap->bid_) return nullptr;
    waiting += tap->bid_->waiting;
    if (best == nullptr || tap->bid_->rank < best->bid_->rank) best = tap;
  }
  return best != nullptr && (best->bid_->role() == Bid::Role::kFollower || waiting >= 2) ? best
                                                                                         : nullptr;
}

Feed::Tap::Tap(std::shared_ptr<Feed> feed, net::Loop& loop, Callback on_news)
    : feed_(std::move(feed)),
      loop_(loop),
      task_(on_news),
      remote_(loop, Callback::to<&Tap::schedule>(this)) {
  remote_.arm();
  const std::lock_guard lock(feed_->mutex_);
  feed_->taps_.push_back(this);
  wake(*this);
}

Feed::Tap::~Tap() {
  resign();
  const std::lock_guard lock(feed_->mutex_);
  std::erase(feed_->taps_, this);
  feed_->leader_ != nullptr ? wake(*feed_->leader_) : wake_winner();
}

void Feed::Tap::wake(Tap& tap) {
  if (std::exchange(tap.is_woken_, true)) return;
  &tap == this ? schedule() : tap.remote_.post();
}

void Feed::Tap::wake_winner() {
  if (Tap* winner = feed_->winner()) wake(*winner);
}

Feed::View Feed::Tap::view() const {
  const std::lock_guard lock(feed_->mutex_);
  const auto& unread = news_.round.events;
  const Event* oldest =
      round_start_ ? round_start_.get() : (unread.empty() ? nullptr : unread.front().get());
  return {.source = feed_->source_,
          .position = feed_->position_,
          .last_change = std::max(feed_->source_.start, oldest != nullptr ? oldest->previous_change
                                                                          : feed_->last_change_),
          .has_events = oldest != nullptr,
          .backlog = feed_->backlog()};
}

Feed::News Feed::Tap::take_news() {
  const std::lock_guard lock(feed_->mutex_);
  is_woken_ = false;
  round_bytes_ = news_.round.bytes;
  if (!news_.round.events.empty()) round_start_ = news_.round.events.front();
  return std::exchange(news_, {});
}

bool Feed::Tap::finish_round() {
  const std::lock_guard lock(feed_->mutex_);
  const size_t before = feed_->backlog();
  round_bytes_ = 0;
  round_start_.reset();
  Tap* leader = feed_->leader_;
  if (leader != nullptr && leader != this && feed_->backlog() < before) wake(*leader);
  return is_woken_;
}

bool Feed::Tap::may_bid() const {
  const std::lock_guard lock(feed_->mutex_);
  return feed_->leader_ == nullptr && !is_woken_ && !round_start_;
}

// Since may_bid(), another tap may have won on the strength of this one's earlier bid.
bool Feed::Tap::bid(const Bid& bid) {
  const std::lock_guard lock(feed_->mutex_);
  if (feed_->leader_ != nullptr || is_woken_) return false;
  bid_ = bid;
  if (feed_->winner() != this) {
    wake_winner();
    return false;
  }
  feed_->leader_ = this;
  feed_->position_ = bid.position;
  if (bid.role() == Bid::Role::kWaiting) {
    feed_->last_change_ = bid.last_change;
    feed_->source_ = {};
  }
  return true;
}

void Feed::Tap::depose() {
  const std::lock_guard lock(feed_->mutex_);
  if (feed_->leader_ == nullptr) return;
  feed_->leader_->news_.is_deposed = true;
  wake(*feed_->leader_);
}

void Feed::Tap::describe(const Source& source) {
  const std::lock_guard lock(feed_->mutex_);
  feed_->source_ = source;
}

void Feed::Tap::publish(const kube::WatchEvent& event) {
  const bool is_bookmark = event.type == kube::EventType::kBookmark;
  const auto stored =
      std::make_shared<Event>(Event{event.type, kube::version_number(event.version), 0,
                                    std::string(event.version), std::string(event.bytes)});
  const std::lock_guard lock(feed_->mutex_);
  if (is_bookmark && stored->position <= feed_->position_) return;
  stored->previous_change = feed_->last_change_;
  feed_->position_ = stored->position;
  if (!is_bookmark) feed_->last_change_ = std::max(feed_->last_change_, stored->position);
  for (Tap* tap : feed_->taps_) {
    tap->news_.round.events.push_back(stored);
    tap->news_.round.bytes += stored->bytes.size();
    wake(*tap);
  }
}

size_t Feed::Tap::backlog() const {
  const std::lock_guard lock(feed_->mutex_);
  return feed_->backlog();
}

void Feed::Tap::resign_with(std::optional<Fallback> dissolved, bool is_over) {
  const std::lock_guard lock(feed_->mutex_);
  if (feed_->leader_ != this) return;
  feed_->leader_ = nullptr;
  feed_->source_.backend.reset();
  feed_->source_.lost_at = feed_->source_.lost_at.value_or(loop_.now());
  for (Tap* tap : feed_->taps_) {
    tap->bid_.reset();
    tap->news_.is_deposed = false;
    tap->news_.dissolved = dissolved;
    tap->news_.is_over = is_over;
    wake(*tap);
  }
}

}  // namespace kubefront::watch
