#include "proxy/exchange/watch_exchange.h"

namespace kubefront::exchange {
namespace {

using kube::EventType;
using observe::MoveReason;

// An informer relists after a watch that ends within a second, with no event.
constexpr Duration kShortestWatch = 1500ms;
constexpr Duration kBetweenRounds = 250ms;
// The apiserver sends a bookmark 2 s before a watch's timeout, so this one fetches one at once.
constexpr int64_t kRefreshTimeoutSeconds = 3;
// A bookmark is as old as etcd's last progress report, which kubeadm asks for every 5 s.
constexpr Duration kBookmarkAge = 6s;
constexpr size_t kOversizedFactor = 8;

size_t hash_of(std::string_view text) {
  return std::hash<std::string_view>()(text);
}

}  // namespace

WatchExchange::WatchExchange(const Request& request)
    : Exchange(request),
      cursor_(request_.target(), request_.get(http::Name::kAccept)),
      position_as_of_(started_),
      earliest_end_(started_ + kShortestWatch) {
  // We could not find the events in a compressed stream.
  if (context_.config.watch_resume) request_.remove(http::Name::kAcceptEncoding);
  request_.shrink();
}

void WatchExchange::on_stream(http::Stream& upstream) {
  attempt_had_event_ = false;
  if (!context_.config.watch_resume && !streaming_) return send_request(upstream, request_);
  std::optional<int64_t> timeout;
  if (const std::optional<Duration> left = time_left(); left && streaming_) {
    timeout = std::chrono::round<std::chrono::seconds>(*left).count();
  }
  if (timeout && *timeout <= kRefreshTimeoutSeconds) refreshing_ = false;
  if (refreshing_) timeout = kRefreshTimeoutSeconds;
  http::Head head = request_;
  head.set_target(cursor_.target_for(request_.target(), timeout));
  send_request(upstream, head);
}

std::optional<Duration> WatchExchange::time_left() const {
  const std::optional<int64_t> seconds = cursor_.timeout_seconds();
  if (!seconds) return std::nullopt;
  return started_ + std::chrono::seconds(*seconds) - context_.loop.now();
}

void WatchExchange::on_response_head(http::Head& head, bool end) {
  if (streaming_) return continue_response(head);
  if (head.status != 200 || end || head.content_length)
    return Exchange::on_response_head(head, end);
  begin_response(head);
}

void WatchExchange::begin_response(const http::Head& head) {
  learn_from(head);
  forward_head(head, false);
  streaming_ = true;
  const std::string_view content_type = head.get(http::Name::kContentType);
  content_type_hash_ = hash_of(content_type);
  if (head.get(http::Name::kContentEncoding).empty()) start_framing(content_type);
}

void WatchExchange::continue_response(const http::Head& head) {
  learn_from(head);
  if (head.status == 410 || head.status == 429 || head.status >= 500) return ask_another();
  const std::string_view content_type = head.get(http::Name::kContentType);
  if (head.status != 200 || hash_of(content_type) != content_type_hash_ ||
      !head.get(http::Name::kContentEncoding).empty()) {
    return end_cleanly();
  }
  resumed_ = true;
  timer_.stop();
  start_framing(content_type);
  if (moving_for_) context_.stats.watch_resumptions.add(*std::exchange(moving_for_, std::nullopt));
}

void WatchExchange::start_framing(std::string_view content_type) {
  if (const std::optional<kube::WatchEncoding> encoding = kube::watch_encoding(content_type)) {
    framer_.emplace(*encoding, context_.config.limits.watch_event_bytes);
  }
}

void WatchExchange::on_response_data(std::string_view bytes) {
  if (!framer_) return Exchange::on_response_data(bytes);
  framer_->feed(bytes, *this);
  account_for_partial_event(framer_->held().size());
  if (partial_event_bytes_ > 0 && context_.is_short_of_memory()) {
    framer_->spill(*this);
    account_for_partial_event(0);
  }
  switch (std::exchange(outcome_, Outcome::kCarryOn)) {
    case Outcome::kCarryOn: return attempt_.grant_all_but(client_->queued());
    case Outcome::kAskAnother: return ask_another();
    case Outcome::kAskAgain: return resume(attempt_.pool()->slot());
    case Outcome::kAbort: return abort();
  }
}

void WatchExchange::account_for_partial_event(size_t bytes) {
  context_.unqueued_bytes += bytes;
  context_.unqueued_bytes -= std::exchange(partial_event_bytes_, static_cast<uint32_t>(bytes));
}

bool WatchExchange::on_event(const kube::WatchEvent& event) {
  const bool first = !std::exchange(attempt_had_event_, true);
  // "Too old" comes as the first event, and an apiserver that has been up longer may not say it.
  if (first && event.type == EventType::kError && (resumed_ || event.error_code == 410) &&
      can_resume()) {
    if (!give_up_at_ || context_.loop.now() >= *give_up_at_) {
      give_up_at_.reset();
      tried_ = 0;
    }
    withheld_error_ = event.bytes;
    outcome_ = Outcome::kAskAnother;
    return false;
  }
  if (first) {
    give_up_at_.reset();
    std::string().swap(withheld_error_);
  }

  const TimePoint now = context_.loop.now();
  const bool bookmark = event.type == EventType::kBookmark;
  cursor_.advance(event);
  position_as_of_ = std::max(position_as_of_, bookmark ? now - kBookmarkAge : now);
  if (event.ends_initial_events) earliest_end_ = now + kShortestWatch;
  if (!bookmark || event.ends_initial_events || cursor_.client_wants_bookmarks() ||
      !context_.config.watch_resume) {
    forwarded_any_ = true;
    client_->send_data(event.bytes);
  } else if (first && !forwarded_any_ && cursor_.wants_table() && can_resume()) {
    // Only a stream's first event names the columns, and the client must get them.
    outcome_ = Outcome::kAskAgain;
    return false;
  }
  return true;
}

bool WatchExchange::on_oversized(std::string_view piece, bool last) {
  if (oversized_bytes_ == 0) {
    context_.stats.refusals.add(context_.is_short_of_memory() ? observe::Limit::kBufferedBytes
                                                              : observe::Limit::kWatchEventBytes);
    cursor_.lose_position();
    attempt_had_event_ = forwarded_any_ = true;
    give_up_at_.reset();
    withheld_error_.clear();
  }
  const size_t total = oversized_bytes_ + piece.size();
  if (total >
      std::min<size_t>(kOversizedFactor * context_.config.limits.watch_event_bytes, INT32_MAX)) {
    outcome_ = Outcome::kAbort;
    return false;
  }
  oversized_bytes_ = last ? 0 : static_cast<uint32_t>(total);
  client_->send_data(piece);
  return true;
}

void WatchExchange::on_response_end() {
  if (!streaming_) return Exchange::on_response_end();
  if (std::exchange(refreshing_, false) && can_resume()) {
    // No bookmark comes unless the version has moved, so the attempt itself is the proof.
    position_as_of_ = std::max(position_as_of_, last_progress_ - kBookmarkAge);
    refreshing_ = needs_refresh(*attempt_.pool());
    give_up_at_.reset();
    tried_ = 0;
    return resume(attempt_.pool()->slot());
  }
  // Otherwise a clean end is the apiserver's decision, unless it is only shutting down.
  const std::optional<Duration> left = time_left();
  const upstream::Standing& standing = attempt_.pool()->standing();
  if ((!left || *left >= 1s) &&
      (attempt_.met_goaway() || standing.evacuate == MoveReason::kStopping)) {
    return lose_backend(MoveReason::kStopping);
  }
  if (framer_) client_->send_data(framer_->held());
  end_response();
}

void WatchExchange::on_attempt_failed(http::Failure failure) {
  if (!streaming_) return Exchange::on_attempt_failed(failure);
  lose_backend(MoveReason::kConnectionLost);
}

void WatchExchange::lose_backend(MoveReason reason) {
  if (!can_resume()) return end_cleanly();
  // A continuation that broke before it showed any life is part of the same move.
  const bool was_settled = !moving_for_ && context_.loop.now() - last_progress_ > 1s;
  if (give_up_at_ && !was_settled) return ask_another();
  give_up_at_.reset();
  withheld_error_.clear();
  moving_for_ = reason;
  tried_ = attempt_.pool()->bit();
  leave_attempt();
  context_.pacer.enqueue(*this, Pacer::Urgency::kStalled);
}

void WatchExchange::on_eviction(MoveReason reason) {
  if (!streaming_) return Exchange::on_eviction(reason);
  if (attempt_.is_waiting() && !attempt_.pool()->standing().usable) return ask_another();
  // A precaution that is still queued gives way to a reason to leave.
  const bool queued =
      Paced::is_linked() && (moving_for_ != MoveReason::kRefresh || reason == MoveReason::kRefresh);
  if (queued || !should_leave(reason)) return;
  moving_for_ = reason;
  if (reason == MoveReason::kRefresh) {
    // First those that cannot recover by themselves: an informer asks for bookmarks.
    context_.pacer.enqueue(*this, Pacer::Urgency::kPrecaution, !cursor_.client_wants_bookmarks());
  } else {
    context_.pacer.enqueue(
        *this, reason == MoveReason::kFrozen ? Pacer::Urgency::kStalled : Pacer::Urgency::kLeaving);
  }
}

// Asked when the watch joins the queue, and again when its turn comes.
bool WatchExchange::should_leave(MoveReason reason) {
  const upstream::Pool& pool = *attempt_.pool();
  if (oversized_bytes_ > 0) return false;
  if (context_.stopping) return true;
  switch (reason) {
    case MoveReason::kRefresh: return !refreshing_ && needs_refresh(pool) && can_resume();
    case MoveReason::kCredentialsChanged:
      return credential_ == upstream::Credential::kFrontProxy && can_resume();
    case MoveReason::kFrozen:
      // The verdict may be wrong, so it must cost the client nothing.
      return pool.standing().evacuate && can_resume() && context_.balancer.has_other_than(pool);
    default: return pool.standing().evacuate.has_value();
  }
}

bool WatchExchange::needs_refresh(const upstream::Pool& pool) const {
  const std::optional<TimePoint> history = context_.balancer.history_elsewhere(pool);
  return history && position_as_of_ < *history && cursor_.follows_bookmarks();
}

void WatchExchange::on_turn() {
  const upstream::Pool* pool = attempt_.pool();
  if (pool == nullptr) return resume();
  if (!moving_for_ || !should_leave(*moving_for_)) return moving_for_.reset();
  give_up_at_.reset();
  withheld_error_.clear();
  tried_ = 0;
  refreshing_ = moving_for_ == MoveReason::kRefresh;
  resume(pool->standing().usable ? std::optional(pool->slot()) : std::nullopt);
}

bool WatchExchange::can_resume() {
  const std::optional<Duration> left = time_left();
  return context_.config.watch_resume && !context_.stopping && framer_ && is_replayable() &&
         cursor_.can_resume() && oversized_bytes_ == 0 && (!left || *left >= 1s) &&
         caller_.credential() == credential_;
}

void WatchExchange::ask_another() {
  tried_ |= attempt_.pool()->bit();
  refreshing_ = false;
  resume();
}

void WatchExchange::resume(std::optional<unsigned> same_backend) {
  leave_attempt();
  if (!can_resume()) return end_cleanly();
  const TimePoint now = context_.loop.now();
  if (!give_up_at_) give_up_at_ = now + context_.config.timeouts.watch_resume;
  upstream::Wish next = wish();
  next.history_since = position_as_of_;
  if (same_backend) next.preferred = same_backend;
  // A backend may answer PINGs and still leave the request in its queue.
  timer_.start(context_.config.timeouts.watch_resume / 2);
  if (now < *give_up_at_ && dispatch(next)) return;

  if (!withheld_error_.empty()) {
    client_->send_data(withheld_error_);
    end_response();
  } else if (now >= *give_up_at_) {
    end_cleanly();
  } else {
    tried_ = 0;
    timer_.start(kBetweenRounds);
  }
}

// The start of an event that we hold comes again, whole, from the next backend.
void WatchExchange::leave_attempt() {
  attempt_.cancel();
  timer_.stop();
  Paced::unlink();
  account_for_partial_event(0);
}

void WatchExchange::end_cleanly() {
  leave_attempt();
  ending_ = true;
  ++context_.stats.watches_ended;
  timer_.start(earliest_end_ - context_.loop.now());
}

void WatchExchange::on_timer() {
  if (ending_) return end_response();
  if (attempt_.pool() != nullptr) return ask_another();
  context_.pacer.enqueue(*this, Pacer::Urgency::kStalled);
}

void WatchExchange::finish() {
  Paced::unlink();
  account_for_partial_event(0);
  Exchange::finish();
}

}  // namespace kubefront::exchange
