#include "proxy/watch/resumable_watch.h"

#include <algorithm>
#include <cassert>

#include "proxy/route/steering.h"

namespace kubefront::watch {
namespace {

using Ending = Subscriber::Ending;
using Urgency = route::Urgency;
using upstream::MoveReason;

constexpr Duration kBetweenRounds = 250ms;
// "Too old" follows a 200 at once, so a replacement that is silent this long has been accepted.
constexpr Duration kTimeForARefusal = 500ms;
// A backend that has a watch's version usually shows it by then, with an event.
constexpr Duration kSilenceBeforeDoubt = 3s;
// With their pauses, these take about as long as a watch waits for a backend.
constexpr uint8_t kTriesBeforeLeavingAnyway = 6;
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

// For these reasons a watch need not leave, and stays unless another backend takes it.
bool is_optional(MoveReason reason) {
  return reason == MoveReason::kFrozen || reason == MoveReason::kCredentialsChanged ||
         reason == MoveReason::kLagging;
}

}  // namespace

std::string ResumableWatch::prepare(request::RequestInfo& request, const config::Config& config) {
  request.shrink();
  if (!config.watch_resume) return "";
  const std::string_view target = request.head.target();
  const kube::WatchCursor cursor(target, request.head.get(http::Name::kAccept));
  // Apiservers compress only a WatchList, and the bookmarks that we ask for can make one.
  if (!cursor.is_watch_list()) request.head.remove(http::Name::kAcceptEncoding);
  return cursor.target_for(target, {});
}

ResumableWatch::ResumableWatch(exchange::Attempt& answered, const http::Head& head,
                               Subscriber& subscriber, MemoryAccount& memory, CacheNotes& caches)
    : subscriber_(subscriber),
      partial_event_(memory),
      caches_(caches),
      attempt_(answered, *this),
      cursor_(request().head.target(), request().head.get(http::Name::kAccept)),
      reader_(EventReader::of(request().head, head, cluster().config().limits.watch_event_bytes)),
      content_type_hash_(hash_of_content_type(head)),
      position_as_of_(request().received_at) {}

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
  if (move_ && state_ != State::kLeaving && event != Event::kSpared) move_->timeout.stop();
  if (state_ == State::kFollowing || state_ == State::kClosed) parked_.reset();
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
  drop_inquiry();
  attempt_.cancel();
  attempt_had_event_ = has_spent_columns_ = false;
  if (reader_) reader_->reset();
  partial_event_.set(0);
}

void ResumableWatch::enter_leaving() {
  cluster().pacer().enqueue(
      *this, leaving_for_ == MoveReason::kFrozen ? Urgency::kStalled : Urgency::kLeaving,
      subscriber_.has_followers());
}

void ResumableWatch::enter_resuming() {
  if (!can_resume()) return give_up();
  const Duration patience = cluster().config().timeouts.watch_resume;
  if (!move_->deadline) move_->deadline = now() + patience;
  const bool overdue = now() >= *move_->deadline;
  upstream::Host* host =
      overdue ? nullptr
              : attempt_.route().pick_follow_up(move_->tried, std::exchange(move_->preferred, {}),
                                                position_as_of_);
  if (host != nullptr) {
    // A backend may answer PINGs and still leave the request in its queue.
    move_->timeout.start(patience / 2);
    attempt_.begin(*host);
  } else if (overdue || move_->is_denied || !move_->withheld_error.empty()) {
    give_up();
  } else if (!unpark()) {
    move_->tried = 0;
    fire(Event::kNoBackend);
  }
}

void ResumableWatch::give_up() {
  if (unpark()) return;
  if (move_->withheld_error.empty()) return end(Ending::kAbandoned);
  subscriber_.on_bytes(move_->withheld_error);
  end(Ending::kComplete);
}

void ResumableWatch::park() {
  parked_had_event_ = attempt_had_event_;
  parked_ = std::make_unique<ParkedStream>(attempt_, *reader_, partial_event_.account());
}

bool ResumableWatch::unpark() {
  const std::unique_ptr<ParkedStream> parked = std::move(parked_);
  if (!parked || !parked->is_open()) return false;
  const std::string unread = parked->hand_back(attempt_, *reader_);
  attempt_had_event_ = parked_had_event_;
  stay_a_while();
  fire(Event::kStayed);
  move_.reset();
  on_response_data(unread);
  return true;
}

void ResumableWatch::stay_a_while() {
  constexpr uint8_t kLongest = 7;
  stays_until_ = now() + kBetweenRounds * (1 << failures_);
  if (failures_ < kLongest) ++failures_;
}

void ResumableWatch::on_stream() {
  std::optional<int64_t> timeout;
  if (const std::optional<Duration> left = time_left()) {
    timeout = std::chrono::round<std::chrono::seconds>(*left).count();
  }
  attempt_.send_head(cursor_.target_for(request().head.target(), timeout));
}

void ResumableWatch::on_response_head(http::Head& head, bool /*end*/) {
  if (head.status == 401 && route::may_be_accepted_elsewhere(request())) {
    move_->is_denied = true;
    ask_another(Event::kRefused);
  } else if (head.status == 410 || head.status == 429 || head.status >= 500) {
    ask_another(Event::kRefused);
  } else if (auto reader =
                 EventReader::of(request().head, head, cluster().config().limits.watch_event_bytes);
             reader && head.status == 200 && hash_of_content_type(head) == content_type_hash_) {
    reader_ = std::move(reader);
    accept_stream();
  } else {
    give_up();
  }
}

void ResumableWatch::accept_stream() {
  if (move_->reason) cluster().counts().add(kResumptions, *std::exchange(move_->reason, {}));
  if (upstream::is_shared(attempt_.pool().kind)) subscriber_.on_own_connection_left();
  fire(Event::kAccepted);
  subscriber_.on_new_stream();
  if (parked_) move_->timeout.start(kTimeForARefusal);
  // An apiserver waits in silence for a version that its store has gone back from.
  if (host()->status().restarted_at > request().received_at && cursor_.position() != 0) {
    inquire(Inquiry::Question::kHistory, move_->withheld_error.empty() ? kSilenceBeforeDoubt : 0s);
  }
}

void ResumableWatch::inquire(Inquiry::Question question, Duration delay) {
  Inquiry::Asker& asker = *this;
  inquiry_ = std::make_unique<Inquiry>(question, delay, attempt_, cursor_, caches_, asker);
}

void ResumableWatch::drop_inquiry() {
  if (!inquiry_) return;
  inquiry_->cancel();
  cluster().loop().dispose(std::move(inquiry_));
}

void ResumableWatch::on_fresh_position(const kube::WatchEvent* bookmark, TimePoint as_of) {
  drop_inquiry();
  cluster().counts().add(kResumptions, MoveReason::kRefresh);
  position_as_of_ = std::max(position_as_of_, as_of - kBookmarkAge);
  if (bookmark != nullptr) pass_on(*bookmark);
}

// If every backend says so, the client gets that error, and lists again.
void ResumableWatch::on_version_lacking(const kube::WatchEvent& error) {
  if (!move_ || move_->withheld_error.empty()) begin_move();
  move_->withheld_error = error.bytes;
  ask_another(Event::kRefused);
}

void ResumableWatch::on_nothing_learnt() {
  if (inquiry_->question() == Inquiry::Question::kBookmark) stay_a_while();
  drop_inquiry();
}

void ResumableWatch::on_response_data(std::string_view bytes) {
  if (reader_) {
    if (!reader_->feed(bytes, *this)) return lose_backend(MoveReason::kConnectionLost);
    kube::WatchFramer& framer = reader_->framer();
    if (framer.held().size() >= kWorthSpilling && is_short_of_memory()) framer.spill(*this);
    partial_event_.set(reader_->memory());
  } else {
    subscriber_.on_bytes(bytes);
  }
  if (state_ != State::kClosed) on_subscriber_drained();
  if (has_spent_columns_) renew_stream();
  if (state_ == State::kStreaming) subscriber_.on_pause();
}

bool ResumableWatch::on_event(const kube::WatchEvent& event) {
  // This event would come without the columns, and cannot be parked in the middle of a piece.
  if (has_spent_columns_) {
    ask_again();
    return false;
  }
  const bool first = !std::exchange(attempt_had_event_, true);
  if (first && can_resume() && cursor_.stop_asking_for_snapshot_end(event)) {
    ask_again();
    return false;
  }
  // "Too old" comes as the first event, and an apiserver that has been up longer may not say it.
  if (first && event.type == kube::EventType::kError &&
      (is_continuation_ || event.error_code == 410) && can_resume()) {
    if (!move_ || now() >= *move_->deadline) begin_move();
    move_->withheld_error = event.bytes;
    ask_another(Event::kRefused);
    return false;
  }
  note_life();
  advance(event);
  has_spent_columns_ = !subscriber_.on_event(event) && first && can_resume();
  return true;
}

// An event ends the search for a backend, and answers any question about the stream.
void ResumableWatch::note_life() {
  if (move_) failures_ = 0;
  move_.reset();
  parked_.reset();
  drop_inquiry();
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
  if (state_ != State::kStreaming || !has_needless_connection() || cursor_.position() == 0) return;
  const upstream::Backend& backend = *host()->status().backend;
  if (backend.serial_watch_connections > kFewConnections + backend.parked_watch_connections &&
      now() >= stays_until_ && !parked_ && can_resume()) {
    renew_stream();
  }
}

void ResumableWatch::renew_stream() {
  begin_move();
  move_->preferred = host()->slot();
  park();
  fire(Event::kAskAgain);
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
    has_spent_columns_ = false;
    cluster().counts().add(config::kRefusals, is_short_of_memory()
                                                  ? config::Limit::kBufferedBytes
                                                  : config::Limit::kWatchEventBytes);
    cursor_.lose_position();
    attempt_had_event_ = true;
    note_life();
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
  // A clean end is the apiserver's decision, unless it is only shutting down.
  if (time_left().value_or(1s) >= 1s &&
      (attempt_.met_goaway() || attempt_.host()->status().evacuate == MoveReason::kStopping)) {
    return lose_backend(MoveReason::kStopping);
  }
  if (reader_) subscriber_.on_bytes(reader_->framer().held());
  end(Ending::kComplete);
}

void ResumableWatch::on_attempt_failed(http::Failure /*failure*/) {
  lose_backend(MoveReason::kConnectionLost);
}

void ResumableWatch::on_eviction(MoveReason reason) {
  if (attempt_.is_waiting() && !attempt_.host()->status().usable)
    return ask_another(Event::kRefused);
  if (reason == MoveReason::kRefresh) {
    if (needs_refresh()) inquire(Inquiry::Question::kBookmark, 0s);
    return;
  }
  if (state_ == State::kLeaving || !should_leave(reason)) return;
  leaving_for_ = reason;
  if (state_ == State::kResuming) begin_move(reason);
  fire(Event::kEvicted);
}

void ResumableWatch::on_turn() {
  if (state_ == State::kFollowing) return end(Ending::kAbandoned);
  if (state_ == State::kLeaving) {
    if (!should_leave(leaving_for_)) return fire(Event::kSpared);
    begin_move(leaving_for_);
    if (leaving_for_ == MoveReason::kLagging) {
      move_->tried = host()->bit();
    } else if (host()->status().usable) {
      move_->preferred = host()->slot();
    }
    if (parks_for(leaving_for_) && !parked_) park();
  }
  fire(Event::kTurn);
}

void ResumableWatch::on_timeout() {
  if (state_ == State::kResuming) return ask_another(Event::kTimeout);
  if (state_ == State::kBackingOff) return fire(Event::kTimeout);
  parked_.reset();
  failures_ = 0;
}

void ResumableWatch::begin_move(std::optional<MoveReason> reason) {
  if (reason) subscriber_.on_backend_left();
  is_continuation_ = true;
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
  fire(event);
}

void ResumableWatch::ask_again() {
  begin_move();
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
  return cluster().config().watch_resume && !cluster().is_shutting_down() && reader_ &&
         request().is_replayable() && cursor_.can_resume() && oversized_bytes_ == 0 &&
         time_left().value_or(1s) >= 1s && request().caller->is_unchanged();
}

// Asked when the watch joins the queue, and again when its turn comes.
bool ResumableWatch::should_leave(MoveReason reason) const {
  const upstream::Host& host = *attempt_.host();
  if (oversized_bytes_ > 0) return false;
  if (cluster().is_shutting_down()) return !subscriber_.has_followers();
  if (is_optional(reason) && !can_resume()) return false;
  if (now() < stays_until_ && parks_for(reason)) return false;
  switch (reason) {
    case MoveReason::kCredentialsChanged:
      return request().caller->certificate() == request::Certificate::kValid;
    case MoveReason::kFrozen: return host.status().evacuate && cluster().has_other_than(host);
    case MoveReason::kLagging: return route::lags_alone(cluster(), host, request());
    default: return host.status().evacuate.has_value();
  }
}

// A stream on a backend that is stopping, or has lost etcd, is not worth keeping.
bool ResumableWatch::parks_for(MoveReason reason) const {
  const bool is_retired = reason == MoveReason::kDrained || reason == MoveReason::kRemoved;
  return can_resume() &&
         (is_optional(reason) || (is_retired && failures_ < kTriesBeforeLeavingAnyway));
}

bool ResumableWatch::needs_refresh() const {
  if (state_ != State::kStreaming || inquiry_ || now() < stays_until_) return false;
  const std::optional<TimePoint> history = cluster().history_elsewhere(*attempt_.host());
  return history && position_as_of_ < *history && cursor_.follows_bookmarks() && can_resume();
}

bool ResumableWatch::is_settled() const {
  return state_ == State::kStreaming && !parked_ &&
         (!inquiry_ || inquiry_->question() != Inquiry::Question::kHistory);
}

std::optional<Duration> ResumableWatch::time_left() const {
  const std::optional<int64_t> seconds = cursor_.timeout_seconds();
  if (!seconds) return std::nullopt;
  return request().received_at + std::chrono::seconds(*seconds) - now();
}

}  // namespace kubefront::watch
