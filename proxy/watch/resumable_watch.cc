#include "proxy/watch/resumable_watch.h"

#include <algorithm>
#include <cassert>

namespace kubefront::watch {
namespace {

using Ending = Subscriber::Ending;
using Urgency = route::Urgency;
using upstream::MoveReason;

constexpr Duration kBetweenRounds = 250ms;
// The apiserver sends a bookmark 2 s before a watch's timeout, so this one fetches one at once.
constexpr int64_t kRefreshTimeoutSeconds = 3;
// A bookmark is as old as etcd's last progress report, which kubeadm asks for every 5 s, or
// as the last catch-up.
constexpr Duration kBookmarkAge = 6s;
// A move shows in the audit log as a second watch, which is not worth it for a few connections.
constexpr size_t kFewConnections = 16;
constexpr size_t kOversizedFactor = 8;
constexpr size_t kWorthSpilling = 64 * size_t{1024};

size_t hash_of_content_type(const http::Head& head) {
  return std::hash<std::string_view>()(head.get(http::Name::kContentType));
}

}  // namespace

std::string ResumableWatch::prepare(request::RequestInfo& request, const config::Config& config) {
  request.shrink();
  if (!config.watch_resume) return "";
  request.head.remove(http::Name::kAcceptEncoding);  // it would hide the events from us
  const std::string_view target = request.head.target();
  return kube::WatchCursor(target, request.head.get(http::Name::kAccept)).target_for(target, {});
}

ResumableWatch::ResumableWatch(exchange::Attempt& answered, const http::Head& head,
                               Subscriber& subscriber, MemoryAccount& memory,
                               CatchUpSchedule& catch_ups)
    : subscriber_(subscriber),
      partial_event_(memory),
      catch_ups_(catch_ups),
      attempt_(answered, *this),
      cursor_(request().head.target(), request().head.get(http::Name::kAccept)),
      content_type_hash_(hash_of_content_type(head)),
      position_as_of_(request().received_at) {
  const auto encoding = kube::watch_encoding(head.get(http::Name::kContentType));
  if (encoding && head.get(http::Name::kContentEncoding).empty()) {
    framer_.emplace(*encoding, cluster().config().limits.watch_event_bytes);
  }
}

void ResumableWatch::fire(Event event) {
  const auto* const row = std::ranges::find_if(kTransitions, [&](const Transition& transition) {
    return transition.from == state_ && transition.event == event;
  });
  assert(row != kTransitions.end());
  if (row == kTransitions.end()) return;
  log::debug("a watch changed state", {{"client", request().caller->ip()},
                                       {"resource", request().kind.resource},
                                       {"from", to_string(state_)},
                                       {"to", to_string(row->to)}});
  state_ = row->to;
  if (move_) move_->timeout.stop();
  Paced::unlink();
  if (state_ != State::kStreaming && state_ != State::kLeaving) drop_attempt();
  switch (state_) {
    case State::kLeaving: return enter_leaving();
    case State::kQueued:
      return cluster().pacer().enqueue(*this, Urgency::kStalled, subscriber_.has_followers());
    case State::kResuming: return enter_resuming();
    case State::kBackingOff: return move_->timeout.start(kBetweenRounds);
    default: return;
  }
}

// The start of an event that we hold comes again, whole, from the next backend.
void ResumableWatch::drop_attempt() {
  if (has_needless_connection()) subscriber_.on_own_connection_left();
  attempt_.cancel();
  attempt_had_event_ = false;
  if (framer_) framer_->reset();
  partial_event_.set(0);
}

void ResumableWatch::enter_leaving() {
  if (leaving_for_ == MoveReason::kRefresh) {
    // First those that cannot recover by themselves: an informer asks for bookmarks.
    return cluster().pacer().enqueue(
        *this, Urgency::kPrecaution,
        !cursor_.client_wants_bookmarks() || subscriber_.has_followers());
  }
  cluster().pacer().enqueue(
      *this, leaving_for_ == MoveReason::kFrozen ? Urgency::kStalled : Urgency::kLeaving,
      subscriber_.has_followers());
}

void ResumableWatch::enter_resuming() {
  if (!can_resume()) return end(Ending::kAbandoned);
  const Duration patience = cluster().config().timeouts.watch_resume;
  if (!move_->deadline) move_->deadline = now() + patience;
  const bool overdue = now() >= *move_->deadline;
  upstream::Host* host =
      overdue ? nullptr
              : attempt_.route().pick_to_resume(move_->tried, std::exchange(move_->preferred, {}),
                                                position_as_of_);
  if (host != nullptr) {
    // A backend may answer PINGs and still leave the request in its queue.
    move_->timeout.start(patience / 2);
    attempt_.begin(*host);
  } else if (!move_->withheld_error.empty()) {
    subscriber_.on_bytes(move_->withheld_error);
    end(Ending::kComplete);
  } else if (overdue) {
    end(Ending::kAbandoned);
  } else {
    move_->tried = 0;
    fire(Event::kNoBackend);
  }
}

void ResumableWatch::on_stream() {
  std::optional<int64_t> timeout;
  if (const std::optional<Duration> left = time_left()) {
    timeout = std::chrono::round<std::chrono::seconds>(*left).count();
  }
  if (timeout && *timeout <= kRefreshTimeoutSeconds) purpose_ = Purpose::kContinuation;
  if (purpose_ == Purpose::kRefresh &&
      catch_ups_.take_turn(attempt_.host()->slot(), request().kind, now())) {
    purpose_ = Purpose::kCatchUp;
    return attempt_.send_head(kube::catch_up_target(request().head.target()));
  }
  if (purpose_ == Purpose::kRefresh) timeout = kRefreshTimeoutSeconds;
  attempt_.send_head(cursor_.target_for(request().head.target(), timeout));
}

void ResumableWatch::on_response_head(http::Head& head, bool /*end*/) {
  // Whatever the status: an apiserver without WatchList refuses, and may have a bookmark anyway.
  if (purpose_ == Purpose::kCatchUp) {
    purpose_ = Purpose::kRefresh;
    move_->preferred = attempt_.host()->slot();
    return fire(Event::kAskAgain);
  }
  if (head.status == 410 || head.status == 429 || head.status >= 500)
    return ask_another(Event::kRefused);
  if (head.status != 200 || hash_of_content_type(head) != content_type_hash_ ||
      !head.get(http::Name::kContentEncoding).empty()) {
    return end(Ending::kAbandoned);
  }
  if (move_->reason) cluster().counts().add(kResumptions, *std::exchange(move_->reason, {}));
  fire(Event::kAccepted);
}

void ResumableWatch::on_response_data(std::string_view bytes) {
  if (framer_) {
    framer_->feed(bytes, *this);
    if (framer_->held().size() >= kWorthSpilling && is_short_of_memory()) framer_->spill(*this);
    partial_event_.set(framer_->held().size());
  } else {
    subscriber_.on_bytes(bytes);
  }
  if (state_ != State::kClosed) on_subscriber_drained();
  if (state_ == State::kStreaming) subscriber_.on_pause();
}

bool ResumableWatch::on_event(const kube::WatchEvent& event) {
  const bool first = !std::exchange(attempt_had_event_, true);
  if (first && event.type == kube::EventType::kError && can_resume() &&
      cursor_.stop_asking_for_snapshot_end()) {
    ask_again();
    return false;
  }
  // "Too old" comes as the first event, and an apiserver that has been up longer may not say it.
  if (first && event.type == kube::EventType::kError &&
      (purpose_ != Purpose::kOriginal || event.error_code == 410) && can_resume()) {
    if (!move_ || now() >= *move_->deadline) begin_move();
    move_->withheld_error = event.bytes;
    ask_another(Event::kRefused);
    return false;
  }
  move_.reset();
  advance(event);
  if (subscriber_.on_event(event) || !first || !can_resume()) return true;
  ask_again();
  return false;
}

void ResumableWatch::advance(const kube::WatchEvent& event) {
  cursor_.advance(event);
  const bool bookmark = event.type == kube::EventType::kBookmark;
  position_as_of_ = std::max(position_as_of_, bookmark ? now() - kBookmarkAge : now());
}

bool ResumableWatch::has_needless_connection() const {
  return host() != nullptr && !upstream::is_shared(attempt_.pool().kind) &&
         request().may_share_connection();
}

// Not before it has a position, or the apiserver would send the initial events twice.
void ResumableWatch::prefer_shared_connection() {
  if (state_ == State::kStreaming && has_needless_connection() && cursor_.position() != 0 &&
      host()->status().backend->serial_watch_connections > kFewConnections && can_resume()) {
    ask_again();
  }
}

void ResumableWatch::follow(uint64_t position) {
  cursor_.skip_to(position);
  move_.reset();
  fire(Event::kJoined);
}

void ResumableWatch::pass_on(const kube::WatchEvent& event) {
  advance(event);
  subscriber_.on_event(event);
}

void ResumableWatch::stop_following(bool at_once) {
  begin_move();
  fire(at_once ? Event::kAskAgain : Event::kLost);
}

void ResumableWatch::end_in_turn() {
  if (!Paced::is_linked()) cluster().pacer().enqueue(*this, Urgency::kLeaving);
}

bool ResumableWatch::on_oversized(std::string_view piece, bool last) {
  if (oversized_bytes_ == 0) {
    cluster().counts().add(config::kRefusals, is_short_of_memory()
                                                  ? config::Limit::kBufferedBytes
                                                  : config::Limit::kWatchEventBytes);
    cursor_.lose_position();
    attempt_had_event_ = true;
    move_.reset();
  }
  const size_t total = oversized_bytes_ + piece.size();
  if (total >
      std::min<size_t>(kOversizedFactor * cluster().config().limits.watch_event_bytes, INT32_MAX)) {
    end(Ending::kBroken);
    return false;
  }
  oversized_bytes_ = last ? 0 : static_cast<uint32_t>(total);
  subscriber_.on_bytes(piece);
  return true;
}

void ResumableWatch::on_response_end() {
  if (purpose_ == Purpose::kRefresh && can_resume()) {
    // No bookmark comes unless the version has moved, so the attempt itself is the proof.
    position_as_of_ = std::max(position_as_of_, attempt_.began_at() - kBookmarkAge);
    if (!needs_refresh()) purpose_ = Purpose::kContinuation;
    return ask_again();
  }
  // Otherwise a clean end is the apiserver's decision, unless it is only shutting down.
  if (time_left().value_or(1s) >= 1s &&
      (attempt_.met_goaway() || attempt_.host()->status().evacuate == MoveReason::kStopping)) {
    return lose_backend(MoveReason::kStopping);
  }
  if (framer_) subscriber_.on_bytes(framer_->held());
  end(Ending::kComplete);
}

void ResumableWatch::on_attempt_failed(http::Failure /*failure*/) {
  lose_backend(MoveReason::kConnectionLost);
}

void ResumableWatch::on_eviction(MoveReason reason) {
  if (attempt_.is_waiting() && !attempt_.host()->status().usable)
    return ask_another(Event::kRefused);
  const bool is_news = state_ == State::kStreaming ||
                       (reason != MoveReason::kRefresh &&
                        (state_ == State::kResuming || leaving_for_ == MoveReason::kRefresh));
  if (!is_news || !should_leave(reason)) return;
  leaving_for_ = reason;
  if (state_ == State::kResuming) begin_move(reason);
  fire(Event::kEvicted);
}

void ResumableWatch::on_turn() {
  if (state_ == State::kFollowing) return end(Ending::kAbandoned);
  if (state_ == State::kLeaving) {
    if (!should_leave(leaving_for_)) return fire(Event::kSpared);
    begin_move(leaving_for_);
    if (attempt_.host()->status().usable) move_->preferred = attempt_.host()->slot();
  }
  fire(Event::kTurn);
}

void ResumableWatch::on_timeout() {
  state_ == State::kResuming ? ask_another(Event::kTimeout) : fire(Event::kTimeout);
}

void ResumableWatch::begin_move(std::optional<MoveReason> reason) {
  if (reason && reason != MoveReason::kRefresh) subscriber_.on_backend_left();
  purpose_ = reason == MoveReason::kRefresh ? Purpose::kRefresh : Purpose::kContinuation;
  move_ = std::make_unique<Move>(
      Move{{cluster().loop(), Callback::to<&ResumableWatch::on_timeout>(this)}, reason});
}

void ResumableWatch::lose_backend(MoveReason reason) {
  subscriber_.on_backend_left();
  if (!can_resume()) return end(Ending::kAbandoned);
  // A continuation that broke before it showed any life is part of the same move.
  if (move_ && (state_ == State::kResuming || now() - attempt_.began_at() <= 1s)) {
    return ask_another(Event::kRefused);
  }
  begin_move(reason);
  move_->tried = attempt_.host()->bit();
  fire(Event::kLost);
}

void ResumableWatch::ask_another(Event event) {
  move_->tried |= attempt_.host()->bit();
  purpose_ = Purpose::kContinuation;
  fire(event);
}

void ResumableWatch::ask_again() {
  const bool refreshes = purpose_ == Purpose::kRefresh;
  begin_move();
  if (refreshes) purpose_ = Purpose::kRefresh;
  move_->preferred = attempt_.host()->slot();
  fire(Event::kAskAgain);
}

void ResumableWatch::end(Ending ending) {
  fire(Event::kEnded);
  if (ending == Ending::kAbandoned) cluster().counts().add(kWatchesEnded);
  subscriber_.on_watch_ended(ending);
}

void ResumableWatch::cancel() {
  if (state_ != State::kClosed) fire(Event::kEnded);
}

// Before the limit, since an event that passes unread costs its client less than being shed.
bool ResumableWatch::is_short_of_memory() const {
  const MemoryBudget& budget = partial_event_.account().budget();
  return budget.used() > budget.limit() / 4 * 3;
}

bool ResumableWatch::can_resume() const {
  return cluster().config().watch_resume && !cluster().is_shutting_down() && framer_ &&
         request().is_replayable() && cursor_.can_resume() && oversized_bytes_ == 0 &&
         time_left().value_or(1s) >= 1s && request().caller->is_unchanged();
}

// Asked when the watch joins the queue, and again when its turn comes.
bool ResumableWatch::should_leave(MoveReason reason) const {
  const upstream::Host& host = *attempt_.host();
  if (oversized_bytes_ > 0) return false;
  if (cluster().is_shutting_down()) return !subscriber_.has_followers();
  switch (reason) {
    case MoveReason::kRefresh:
      return purpose_ != Purpose::kRefresh && needs_refresh() && can_resume();
    case MoveReason::kCredentialsChanged:
      return request().caller->certificate() == request::Certificate::kValid && can_resume();
    case MoveReason::kFrozen:
      // The verdict may be wrong, so it must cost the client nothing.
      return host.status().evacuate && can_resume() && cluster().has_other_than(host);
    default: return host.status().evacuate.has_value();
  }
}

bool ResumableWatch::needs_refresh() const {
  const std::optional<TimePoint> history = cluster().history_elsewhere(*attempt_.host());
  return history && position_as_of_ < *history && cursor_.follows_bookmarks();
}

std::optional<Duration> ResumableWatch::time_left() const {
  const std::optional<int64_t> seconds = cursor_.timeout_seconds();
  if (!seconds) return std::nullopt;
  return request().received_at + std::chrono::seconds(*seconds) - now();
}

}  // namespace kubefront::watch
