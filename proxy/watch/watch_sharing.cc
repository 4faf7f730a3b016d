#include "proxy/watch/watch_sharing.h"

#include "proxy/kube/share_key.h"

namespace kubefront::watch {
namespace {

// Empty if it may never be shared.
std::string key_of(const ResumableWatch& watch) {
  const request::RequestInfo& request = watch.route().request();
  const kube::WatchCursor& cursor = watch.cursor();
  // With no timeout of its own it has the apiserver's, which we do not know, and after which its
  // rights are checked again.
  if (!cursor.timeout_seconds() || cursor.wants_table() || !cursor.gets_bookmarks() ||
      request.backends) {
    return {};
  }
  std::string key =
      kube::share_key(request.kind, request.head.target(), request.head.get(http::Name::kAccept));
  if (key.empty()) return key;
  key.append("\n").append(std::to_string(watch.content_type_hash()));
  // A connection that must stay on one apiserver shares only with others that must stay there.
  if (watch.route().pinned_slot()) key.append("\n").append(watch.host()->label());
  return key;
}

}  // namespace

bool WatchSharing::is_enabled() const {
  const config::Config& config = cluster_.config();
  return config.share_watches && config.watch_resume;
}

void WatchSharing::offer(Member& member) {
  if (member.LoneHook::is_linked() || member.is_waiting() || !is_enabled() ||
      !is_fit_to_share(member, cluster_.loop().now())) {
    return;
  }
  member.start_waiting();
  std::string key = key_of(member.watch());
  if (key.empty()) {
    member.may_share_at = TimePoint::max();
  } else if (const auto found = topics_.find(key); found != topics_.end()) {
    found->second.waiting.push_back(member);
  } else {
    pair_up(member, std::move(key));
  }
}

void WatchSharing::pair_up(Member& member, std::string key) {
  member.key_hash = std::hash<std::string>()(key);
  const auto [place, is_first] = lone_.insert(member);
  if (is_first) return;
  Member& other = *place;
  lone_.erase(place);
  if (other.watch().host() == nullptr || key_of(other.watch()) != key) {
    lone_.insert(member);
    return;
  }
  Topic& topic = topics_[std::move(key)];
  topic.waiting.push_back(other);
  topic.waiting.push_back(member);
}

// The one that has waited longest leads. If nobody can follow it, the next tries in the next sweep.
void WatchSharing::gather(Topic& topic) {
  const TimePoint now = cluster_.loop().now();
  const auto is_old_enough = [now](Member& member) {
    return now - member.watch().stream_began_at() >= kTimeToShowALead;
  };
  Member* founder = nullptr;
  if (!topic.shared && std::ranges::count_if(topic.waiting, is_old_enough) >= 2) {
    founder = &topic.waiting.front();
    topic.waiting.pop_front();
    if (is_fit_to_share(*founder, now))
      topic.shared.emplace(cluster_.loop(), *founder, cluster_.counts());
  }
  visit_each(topic.waiting, [&](Member& member) {
    if (topic.shared) topic.shared->try_to_add(member);
    if (member.shared == nullptr && now - member.watch().stream_began_at() >= 1s)
      member.watch().prefer_shared_connection();
  });
  if (founder != nullptr && !(topic.shared && topic.shared->has_followers())) {
    topic.shared.reset();
    topic.waiting.push_back(*founder);
  }
}

// A leader that has lost its last follower waits for the next.
void WatchSharing::check(Topic& topic) {
  Member* leader = topic.shared->leader();
  if (topic.shared->check(cluster_.config())) return;
  topic.shared.reset();
  if (leader == nullptr || leader->watch().state() == State::kClosed) return;
  leader->start_waiting();
  topic.waiting.push_back(*leader);
}

void WatchSharing::sweep() {
  for (auto each = topics_.begin(); each != topics_.end();) {
    Topic& topic = each->second;
    if (!is_enabled()) topic.waiting.clear();
    if (topic.shared && !is_enabled()) topic.shared->dissolve(Fallback::kDisabled);
    if (topic.shared && cluster_.is_shutting_down()) topic.shared->end_followers_in_turn();
    if (topic.shared) check(topic);
    gather(topic);
    each = topic.shared || !topic.waiting.empty() ? std::next(each) : topics_.erase(each);
  }
}

}  // namespace kubefront::watch
