#pragma once

#include "proxy/watch/feed.h"
#include "proxy/watch/member.h"

// When a watch may give up its own stream for a leader's.
namespace kubefront::watch {

// A follower that asks for bookmarks spends this long before its timeout on a watch of its own.
inline constexpr Duration kLastSecondsAlone = 4s;

// Whether it streams from a known position, and its client keeps up.
bool is_fit_to_share(Member& member, TimePoint now);
// The same, with a stream that began at `since` or later and has had the time to get ahead.
bool is_ripe(Member& member, TimePoint since, TimePoint now);

enum class Verdict : uint8_t {
  kJoin,
  kWait,          // it might lose an event, or get one late
  kLeaderIsLate,  // on the member's own apiserver, so another should lead
};

// For a member that is ripe. If the leader's apiserver is late with an event that another has
// sent, this reports that apiserver, and so makes the leader move.
Verdict judge(Member& member, const Feed::View& view, TimePoint now);

}  // namespace kubefront::watch
