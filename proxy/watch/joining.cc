#include "proxy/watch/joining.h"

#include "proxy/route/steering.h"

namespace kubefront::watch {
namespace {

// Events that were waiting for a new stream have come by then, and may put it ahead.
constexpr Duration kTimeToShowALead = 250ms;
// A leader that has an event within the first is as good as the member. The second is how long an
// apiserver itself waits for its cache.
constexpr Duration kHarmlessLag = 600ms;
constexpr Duration kStall = 3s;

// On a busy resource one stream or the other is always ahead.
Verdict judge_one_ahead(Member& member, const Feed::View& view, TimePoint now) {
  if (member.lead != 0 && member.lead <= view.position) {
    member.lead = 0;
    if (now - member.lead_since <= kHarmlessLag) return Verdict::kJoin;
  }
  if (member.lead == 0 && member.has_seen_change && member.last_change > view.position) {
    member.lead = member.last_change;
    member.lead_since = now;
  }
  const ResumableWatch& own = member.watch();
  upstream::Host* leaders = own.route().cluster().host_of(*view.source.backend);
  if (member.lead == 0 || view.backlog > 0 ||
      now - std::max(member.lead_since, view.source.began_at) < kStall || leaders == nullptr ||
      leaders->interrupted_at() > own.stream_began_at()) {
    return Verdict::kWait;
  }
  member.lead = 0;
  if (leaders == own.host()) return Verdict::kLeaderIsLate;
  route::note_lag(*leaders, own.route().request(), now);
  return Verdict::kWait;
}

// The store may have been restored since the leader's stream began, and then the same numbers stand
// for other changes.
bool can_skip_ahead(Member& member, const Feed::View& view) {
  return member.position() >= view.last_change &&
         (member.position() == view.position ||
          member.watch().host()->interrupted_at() <= view.source.began_at);
}

}  // namespace

bool is_fit_to_share(Member& member, TimePoint now) {
  const ResumableWatch& watch = member.watch();
  return now >= member.may_share_at && watch.state() == State::kStreaming && watch.can_resume() &&
         member.position() != 0 && member.queued() <= kMaxQueued / 2 && !watch.is_short_of_memory();
}

bool is_ripe(Member& member, TimePoint since, TimePoint now) {
  const TimePoint began_at = member.watch().stream_began_at();
  return began_at >= since && now - began_at >= kTimeToShowALead && is_fit_to_share(member, now);
}

Verdict judge(Member& member, const Feed::View& view, TimePoint now) {
  const ResumableWatch& own = member.watch();
  if (!view.source.backend || !own.is_settled() ||
      (own.cursor().client_wants_bookmarks() && member.time_left() <= kLastSecondsAlone)) {
    return Verdict::kWait;
  }
  if (member.position() > view.position) return judge_one_ahead(member, view, now);
  return can_skip_ahead(member, view) ? Verdict::kJoin : Verdict::kWait;
}

}  // namespace kubefront::watch
