#include "proxy/watch/shared_watch.h"

#include "proxy/route/steering.h"
#include "tls/certificate.h"

namespace kubefront::watch {
namespace {

// Twice what a watch of its own lets a client leave unread.
constexpr size_t kMaxQueued = 128 * size_t{1024};
// What one turn of the loop copies. Each follower counts as 4 KiB more, for its write.
constexpr size_t kBytesPerTurn = 512 * size_t{1024};
constexpr size_t kBytesPerWrite = 4096;
// So that a client cannot make us open watches by joining and falling back.
constexpr Duration kPauseAfterFallback = 10s;
// A leader may be held up for reasons of its own, such as its user's share of the apiserver.
constexpr Duration kLeaderPatience = 2s;
constexpr Duration kUsefulTerm = 1min;
// It leaves ten minutes of the hour for its turn to come.
constexpr Duration kAdmissionLasts = 50min;
// Each check walks all followers.
constexpr Duration kBetweenAdmissionChecks = 2s;

// A leader that has an event within the first is as good as the member. The second is how long an
// apiserver itself waits for its cache.
constexpr Duration kHarmlessLag = 600ms;
constexpr Duration kStall = 3s;

Duration time_left(Member& member) {
  return member.watch().time_left().value_or(0s);
}

}  // namespace

bool is_fit_to_share(Member& member, TimePoint now) {
  const ResumableWatch& watch = member.watch();
  return now >= member.may_share_at && watch.state() == State::kStreaming && watch.can_resume() &&
         member.position() != 0 && member.queued() <= kMaxQueued / 2 && !watch.is_short_of_memory();
}

SharedWatch::SharedWatch(net::Loop& loop, Member& leader, Counts& counts)
    : loop_(loop),
      counts_(counts),
      position_(leader.position()),
      last_change_(leader.last_change),
      streaming_at_(loop.now()),
      admissions_checked_at_(loop.now()),
      pump_(Callback::to<&SharedWatch::pump>(this)) {
  set_leader(leader);
  counts_.add(kSharedWatches);
}

SharedWatch::~SharedWatch() {
  counts_.add(kSharedWatches, -1);
  if (leader_ != nullptr) leader_->shared = nullptr;
  for (auto* list : {&due_, &served_}) {
    while (!list->empty()) release(list->front());
  }
}

void SharedWatch::set_leader(Member& member) {
  leader_ = &member;
  leader_since_ = loop_.now();
  member.shared = this;
}

bool SharedWatch::may_follow(Member& member) {
  const ResumableWatch& own = member.watch();
  const TimePoint now = loop_.now();
  if (leader_ == nullptr || !leader_->watch().is_settled() || !own.is_settled()) return false;
  if (member.position() > position_ ? !is_keeping_up_with(member)
                                    : member.position() < last_change_)
    return false;
  // The store may have been restored since the leader's stream began, and then the same numbers
  // stand for other changes.
  if (member.position() < position_ &&
      own.route().cluster().was_interrupted(own.host()->slot(),
                                            leader_->watch().stream_began_at())) {
    return false;
  }
  return now - own.stream_began_at() >= kTimeToShowALead && is_fit_to_share(member, now) &&
         (!own.cursor().client_wants_bookmarks() || time_left(member) > kLastSecondsAlone);
}

// For a member that is ahead. On a busy resource one stream or the other always is.
bool SharedWatch::is_keeping_up_with(Member& member) {
  const TimePoint now = loop_.now();
  if (member.lead != 0 && member.lead <= position_) {
    member.lead = 0;
    if (now - member.lead_since <= kHarmlessLag) return true;
  }
  if (member.lead == 0 && member.has_seen_change && member.last_change > position_) {
    member.lead = member.last_change;
    member.lead_since = now;
  }
  const ResumableWatch& leader = leader_->watch();
  const route::ClusterView& cluster = leader.route().cluster();
  const unsigned slot = leader.host()->slot();
  if (member.lead == 0 || backlog() > 0 ||
      now - std::max(member.lead_since, leader.stream_began_at()) < kStall ||
      cluster.was_interrupted(slot, member.watch().stream_began_at())) {
    return false;
  }
  member.lead = 0;
  if (slot == member.watch().host()->slot()) {
    replace_leader(now + kPauseAfterFallback);
  } else {
    route::note_lag(*cluster.host_in(slot), leader.route().request(), now);
  }
  return false;
}

void SharedWatch::try_to_add(Member& member) {
  if (!may_follow(member)) return;
  member.ListHook<Member>::unlink();
  member.lead = 0;
  member.shared = this;
  member.admitted_at = loop_.now();
  member.admitted_by = member.watch().host()->slot();
  counts_.add(kFollowers);
  (round_.events.empty() ? served_ : due_).push_back(member);
  member.keep_own_timeout(true);
  member.watch().follow(backlog() == 0 ? position_ : 0);
}

void SharedWatch::remove(Member& member) {
  if (!is_led_by(member)) return release(member);
  std::exchange(leader_, nullptr)->shared = nullptr;
  loop_.defer(pump_);
}

void SharedWatch::release(Member& follower) {
  follower.ListHook<Member>::unlink();
  if (follower.readmission) {
    follower.readmission->cancel();
    loop_.dispose(std::move(follower.readmission));
  }
  follower.shared = nullptr;
  counts_.add(kFollowers, -1);
}

void SharedWatch::publish(const kube::WatchEvent& event) {
  const uint64_t position = kube::version_number(event.version);
  const bool is_bookmark = event.type == kube::EventType::kBookmark;
  if (position == 0 || leader_->position() == 0 || event.type == kube::EventType::kError) {
    return dissolve(Fallback::kUnshareable);
  }
  streaming_at_ = loop_.now();
  if (is_bookmark && (position <= position_ || event.ends_initial_events)) return;
  position_ = position;
  next_round_.events.push_back(
      {event.type, position, std::string(event.version), std::string(event.bytes)});
  next_round_.bytes += event.bytes.size();
  loop_.defer(pump_);
  if (leader_->queued() > kMaxQueued) replace_leader(loop_.now() + kPauseAfterFallback);
}

void SharedWatch::pump() {
  if (round_.events.empty() && !next_round_.events.empty()) {
    std::swap(round_, next_round_);
    due_.splice(due_.end(), served_);
  }
  for (size_t cost = 0; !due_.empty() && cost < kBytesPerTurn;) {
    cost += round_.bytes + kBytesPerWrite;
    serve(due_.front());
  }
  if (due_.empty()) finish_round();
  if (backlog() > 0) return loop_.defer_to_next_turn(pump_);
  if (leader_ == nullptr) promote_a_follower();
}

void SharedWatch::finish_round() {
  for (const StoredEvent& event : round_.events) {
    if (event.type != kube::EventType::kBookmark)
      last_change_ = std::max(last_change_, event.position);
  }
  round_ = {};
  if (leader_ != nullptr) leader_->watch().on_subscriber_drained();
}

void SharedWatch::serve(Member& follower) {
  ResumableWatch& watch = follower.watch();
  if (follower.queued() > kMaxQueued) return fall_back(follower, Fallback::kSlow);
  // Its own watch can pass a large event on in pieces.
  if (round_.bytes > kBytesPerWrite && watch.is_short_of_memory()) {
    return fall_back(follower, Fallback::kMemory);
  }
  due_.pop_front();
  served_.push_back(follower);
  const uint64_t start = follower.position();
  for (const StoredEvent& event : round_.events) {
    if (event.position <= start) continue;
    watch.pass_on({.type = event.type, .bytes = event.bytes, .version = event.version});
    if (event.type == kube::EventType::kBookmark) continue;
    counts_.add(kSharedEvents);
    counts_.add(kSharedBytes, std::ssize(event.bytes));
  }
}

// It must be one of the least advanced, or the others would miss events. Among those the longest
// standing comes first, so that a client that keeps joining and leaving never gets its turn.
void SharedWatch::promote_a_follower() {
  const auto rank = [](Member& member) {
    return std::tuple(member.position(), !member.watch().can_resume(),
                      -std::min(time_left(member), kUsefulTerm));
  };
  const auto best = std::ranges::min_element(served_, {}, rank);
  if (best == served_.end()) return;
  Member& next = *best;
  if (!next.watch().can_resume()) return dissolve(Fallback::kUnshareable);
  release(next);
  set_leader(next);
  position_ = next.position();
  counts_.add(kHandovers);
  next.keep_own_timeout(false);
  next.watch().stop_following(true);
}

void SharedWatch::replace_leader(TimePoint may_share_at) {
  Member& old = *leader_;
  old.may_share_at = may_share_at;
  remove(old);
  old.watch().on_subscriber_drained();
}

void SharedWatch::fall_back(Member& follower, Fallback reason) {
  release(follower);
  counts_.add(kFallbacks, reason);
  follower.may_share_at = loop_.now() + kPauseAfterFallback;
  follower.keep_own_timeout(false);
  follower.watch().stop_following(false);
}

void SharedWatch::dissolve(Fallback reason) {
  for (auto* list : {&due_, &served_}) {
    while (!list->empty()) fall_back(list->front(), reason);
  }
  if (leader_ != nullptr) replace_leader(loop_.now() + kPauseAfterFallback);
  // Nobody may join on the strength of events that were never published.
  last_change_ = UINT64_MAX;
  round_ = next_round_ = {};
}

void SharedWatch::note_upstream_change() {
  upstream_changed_at_ = loop_.now();
}

// That stream proves nothing of the versions before its start.
void SharedWatch::note_new_stream() {
  last_change_ = std::max(last_change_, leader_->position());
}

void SharedWatch::readmit_those_due() {
  const TimePoint now = admissions_checked_at_ = loop_.now();
  const route::ClusterView& cluster = leader_->watch().route().cluster();
  const TimePoint oldest_valid = std::max(upstream_changed_at_, now - kAdmissionLasts);
  for (auto* list : {&due_, &served_}) {
    for (Member& follower : *list) {
      if (follower.readmission ||
          (follower.admitted_at > oldest_valid &&
           !cluster.was_interrupted(follower.admitted_by, follower.admitted_at))) {
        continue;
      }
      follower.readmission = std::make_unique<Readmission>(
          follower.watch(),
          std::bind_front(&SharedWatch::on_readmission, this, std::ref(follower)));
    }
  }
}

// One that is not admitted gets no more events from here. On its own it tries each apiserver, and
// ends cleanly if they refuse it.
void SharedWatch::on_readmission(Member& follower, Readmission::Outcome outcome, unsigned slot) {
  loop_.dispose(std::move(follower.readmission));
  if (outcome == Readmission::Outcome::kNotAdmitted) fall_back(follower, Fallback::kNotReadmitted);
  if (outcome != Readmission::Outcome::kAdmitted) return;
  follower.admitted_at = loop_.now();
  follower.admitted_by = slot;
  counts_.add(kReadmissions);
}

void SharedWatch::end_followers_in_turn() {
  for (auto* list : {&due_, &served_}) {
    for (Member& follower : *list) follower.watch().end_in_turn();
  }
}

bool SharedWatch::check(const config::Config& config) {
  const TimePoint now = loop_.now();
  const State state = leader_ != nullptr ? leader_->watch().state() : State::kClosed;
  if (state == State::kStreaming || state == State::kLeaving) streaming_at_ = now;
  if (now - streaming_at_ > config.timeouts.watch_resume) {
    visit_each(served_, [](Member& each) { each.watch().end(Subscriber::Ending::kAbandoned); });
  }
  if (leader_ == nullptr) return has_followers();
  if (now - admissions_checked_at_ >= kBetweenAdmissionChecks) readmit_those_due();
  if (!has_followers()) {
    replace_leader(now);
  } else if (const request::Caller& caller = *leader_->watch().route().request().caller;
             !caller.is_unchanged() || caller.principal()->claim.is_expired_at(tls::unix_now())) {
    replace_leader(TimePoint::max());
  } else if (now - std::max(streaming_at_, leader_since_) > kLeaderPatience) {
    replace_leader(now + kPauseAfterFallback);
  }
  return has_followers();
}

}  // namespace kubefront::watch
