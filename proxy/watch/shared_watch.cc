#include "proxy/watch/shared_watch.h"

#include "proxy/watch/joining.h"
#include "tls/certificate.h"

namespace kubefront::watch {
namespace {

// A leader may be held up for reasons of its own, such as its user's share of the apiserver.
constexpr Duration kLeaderPatience = 2s;
// Every worker sweeps twice in this time. If nobody follows by then, the next member tries to lead.
constexpr Duration kTimeToGather = 600ms;
// An apiserver usually ends the watches of a changed CRD after a second.
constexpr Duration kOutdatedStreamLasts = 5s;

}  // namespace

SharedWatch::SharedWatch(route::ClusterView& cluster, std::shared_ptr<Feed> feed,
                         const kube::CustomResources& known,
                         std::optional<kube::CustomResource> custom)
    : cluster_(cluster),
      known_(known),
      custom_(std::move(custom)),
      tap_(std::move(feed), cluster.loop(), Callback::to<&SharedWatch::on_news>(this)),
      followers_(cluster, tap_.feed()) {}

SharedWatch::~SharedWatch() {
  if (leader_ != nullptr) release_leader();
}

TimePoint SharedWatch::equal_since() const {
  return custom_ ? known_.unchanged_since(*custom_) : kLongAgo;
}

// One that was alone comes a sweep after its equal.
void SharedWatch::add(Member& member) {
  const bool is_oldest = waiting_.empty() || member.in_role_since < waiting_.front().in_role_since;
  is_oldest ? waiting_.push_front(member) : waiting_.push_back(member);
}

void SharedWatch::remove(Member& member) {
  if (!is_led_by(member)) return followers_.remove(member);
  release_leader();
  // The apiserver ends all watches of a CRD that has changed or gone, so nobody takes over.
  const bool has_ended = member.watch().state() == State::kClosed;
  if (has_ended && is_stream_outdated()) return tap_.end_all();
  tap_.resign();
}

void SharedWatch::on_news() {
  if (!followers_.is_in_round()) {
    news_ = tap_.take_news();
    followers_.begin_round(std::move(news_.round));
    if (news_.is_deposed && leader_ != nullptr) replace_leader(now() + kPauseAfterFallback);
  }
  followers_.serve_some();
  const bool has_more = followers_.is_in_round() || tap_.finish_round();
  if (leader_ != nullptr) leader_->watch().on_subscriber_drained();
  if (!followers_.is_in_round()) {
    if (news_.dissolved) followers_.fall_back_all(*news_.dissolved);
    if (news_.is_over) followers_.end_all(Subscriber::Ending::kComplete);
  }
  has_more ? tap_.continue_later() : hold_election();
}

void SharedWatch::sweep() {
  if (cluster_.is_shutting_down()) followers_.end_in_turn();
  if (leader_ != nullptr) check_leader();
  const Feed::Source source = tap_.view().source;
  if (source.lost_at && now() - *source.lost_at > cluster_.config().timeouts.watch_resume)
    followers_.end_all(Subscriber::Ending::kAbandoned);
  followers_.readmit_those_due(source.moved_at);
  hold_election();
  gather();
}

void SharedWatch::turn_off() {
  waiting_.clear();
  followers_.fall_back_all(Fallback::kDisabled);
  if (leader_ != nullptr) dissolve(Fallback::kDisabled);
}

void SharedWatch::gather() {
  if (waiting_.empty()) return;
  const Feed::View view = tap_.view();
  const TimePoint since = equal_since();
  visit_each(waiting_, [&](Member& member) {
    const Verdict verdict = view.source.began_at >= since && is_ripe(member, since, now())
                                ? judge(member, view, now())
                                : Verdict::kWait;
    if (verdict == Verdict::kLeaderIsLate) tap_.depose();
    if (verdict == Verdict::kJoin) {
      member.ListHook<Member>::unlink();
      member.shared = this;
      member.lead = 0;
      followers_.add(member, view);
    } else if (now() - member.watch().stream_began_at() >= 1s) {
      member.watch().prefer_shared_connection();
    }
  });
}

// A follower takes over if any worker has one. Otherwise the member that has waited longest leads.
void SharedWatch::hold_election() {
  if (!tap_.may_bid()) return;
  Feed::Bid bid;
  Member* candidate = followers_.best_to_lead();
  if (candidate != nullptr) {
    bid = {.rank = rank_to_lead(*candidate, now()), .position = candidate->position()};
  } else {
    const TimePoint since = equal_since();
    for (Member& member : waiting_) {
      if (!is_ripe(member, since, now())) continue;
      if (++bid.waiting == 2) break;
      candidate = &member;
      bid.rank = {Feed::Bid::Role::kWaiting, 0, false, 0s, member.in_role_since};
      bid.position = member.position();
      bid.last_change = member.last_change;
    }
  }
  if (!tap_.bid(bid) || candidate == nullptr) return;
  source_ = tap_.view().source;
  if (bid.role() == Feed::Bid::Role::kFollower) return promote(*candidate);
  candidate->ListHook<Member>::unlink();
  lead(*candidate);
  describe_stream();
}

void SharedWatch::lead(Member& member) {
  leader_ = &member;
  member.shared = this;
  member.in_role_since = up_to_date_at_ = now();
}

void SharedWatch::promote(Member& follower) {
  if (!follower.watch().can_resume()) return tap_.dissolve(Fallback::kUnshareable);
  followers_.remove(follower);
  lead(follower);
  cluster_.counts().add(kHandovers);
  follower.keep_own_timeout(false);
  follower.watch().stop_following(true);
}

void SharedWatch::describe_stream() {
  const ResumableWatch& watch = leader_->watch();
  if (watch.state() == State::kStreaming || watch.state() == State::kLeaving) {
    source_.began_at = watch.stream_began_at();
    source_.lost_at.reset();
  } else if (!source_.lost_at) {
    source_.lost_at = now();
  }
  source_.backend = watch.is_settled() ? watch.host()->status().backend : nullptr;
  tap_.describe(source_);
}

void SharedWatch::check_leader() {
  describe_stream();
  if (!is_stream_outdated()) up_to_date_at_ = now();
  const request::Caller& caller = *leader_->watch().route().request().caller;
  const TimePoint since = leader_->in_role_since;
  if (tap_.feed().followers == 0 && now() - since >= kTimeToGather) {
    Member& old = *leader_;
    replace_leader(now());
    old.in_role_since = now();
    add(old);
  } else if (!caller.is_unchanged() || caller.principal()->claim.is_expired_at(tls::unix_now())) {
    replace_leader(TimePoint::max());
  } else if (now() - up_to_date_at_ > kOutdatedStreamLasts) {
    dissolve(Fallback::kUnshareable);
  } else if (source_.lost_at && now() - std::max(*source_.lost_at, since) > kLeaderPatience) {
    replace_leader(now() + kPauseAfterFallback);
  }
}

void SharedWatch::publish(const kube::WatchEvent& event) {
  if (kube::version_number(event.version) == 0 || leader_->position() == 0 ||
      event.type == kube::EventType::kError) {
    return dissolve(Fallback::kUnshareable);
  }
  source_.lost_at.reset();
  if (event.ends_initial_events) return;
  tap_.publish(event);
  if (leader_->queued() > kMaxQueued) replace_leader(now() + kPauseAfterFallback);
}

void SharedWatch::note_upstream_change() {
  source_.moved_at = now();
  source_.backend.reset();
  tap_.describe(source_);
}

// Nobody joins before the next sweep, which shows whether the new stream is in doubt.
void SharedWatch::note_new_stream() {
  source_.start = std::max(source_.start, leader_->position());
  source_.began_at = leader_->watch().stream_began_at();
  source_.backend.reset();
  tap_.describe(source_);
  if (is_stream_outdated()) dissolve(Fallback::kUnshareable);
}

Member& SharedWatch::release_leader() {
  leader_->shared = nullptr;
  return *std::exchange(leader_, nullptr);
}

void SharedWatch::replace_leader(TimePoint may_share_at) {
  Member& old = release_leader();
  tap_.resign();
  old.may_share_at = may_share_at;
  old.watch().on_subscriber_drained();
}

void SharedWatch::dissolve(Fallback reason) {
  tap_.dissolve(reason);
  replace_leader(now() + kPauseAfterFallback);
}

}  // namespace kubefront::watch
