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
  if (member.LoneHook::is_linked() || !is_enabled() ||
      !is_fit_to_share(member, cluster_.loop().now())) {
    return;
  }
  std::string key = key_of(member.watch());
  if (key.empty()) {
    member.may_share_at = TimePoint::max();
  } else if (const auto found = shared_.find(key); found != shared_.end()) {
    found->second.try_to_add(member);
  } else {
    pair_up(member, std::move(key));
  }
}

// One that cannot lead this member gives it its place, and may follow it after its next event.
void WatchSharing::pair_up(Member& member, std::string key) {
  member.key_hash = std::hash<std::string>()(key);
  member.last_change = member.position();
  const auto [place, is_first] = lone_.insert(member);
  if (is_first) return;
  Member& other = *place;
  lone_.erase(place);
  if (!is_fit_to_share(other, cluster_.loop().now()) || member.position() < other.last_change ||
      key_of(other.watch()) != key) {
    lone_.insert(member);
    return;
  }
  shared_.try_emplace(std::move(key), cluster_.loop(), other, cluster_.counts())
      .first->second.try_to_add(member);
}

void WatchSharing::sweep() {
  for (auto each = shared_.begin(); each != shared_.end();) {
    if (!is_enabled()) each->second.dissolve(Fallback::kDisabled);
    if (cluster_.is_shutting_down()) each->second.end_followers_in_turn();
    each = each->second.check(cluster_.config()) ? std::next(each) : shared_.erase(each);
  }
}

}  // namespace kubefront::watch
