#include "proxy/watch/watch_sharing.h"

#include "proxy/kube/share_key.h"
#include "proxy/watch/joining.h"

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
  if (member.alone_in != nullptr || member.is_waiting() || !is_enabled()) return;
  // Before its initial events have ended, so that the facts are about as old as its stream.
  if (!shared_.custom_resources.is_wanted() && member.watch().cursor().timeout_seconds() &&
      kube::custom_resource_of(member.watch().route().request().kind)) {
    shared_.custom_resources.want();
  }
  if (!is_fit_to_share(member, cluster_.loop().now())) return;
  member.start_waiting();
  member.in_role_since = cluster_.loop().now();
  place(member);
}

void WatchSharing::place(Member& member) {
  const std::string key = key_of(member.watch());
  if (key.empty()) {
    member.may_share_at = TimePoint::max();
  } else if (const auto found = watches_.find(key); found != watches_.end()) {
    found->second.add(member);
  } else if (std::shared_ptr<Feed> feed = shared_.topics.find(key, member, paired_)) {
    watches_
        .try_emplace(key, cluster_, std::move(feed), shared_.custom_resources,
                     kube::custom_resource_of(member.watch().route().request().kind))
        .first->second.add(member);
  }
}

void WatchSharing::withdraw(Member& member) {
  if (member.alone_in != nullptr) shared_.topics.withdraw(member);
  member.shared != nullptr ? member.shared->remove(member) : member.ListHook<Member>::unlink();
}

void WatchSharing::sweep() {
  // One that has no stream now is offered again with its next.
  for (Member* member : shared_.topics.take(paired_)) {
    if (member->watch().host() != nullptr) place(*member);
  }
  for (auto each = watches_.begin(); each != watches_.end();) {
    is_enabled() ? each->second.sweep() : each->second.turn_off();
    if (!each->second.empty()) {
      ++each;
      continue;
    }
    const std::string key = each->first;
    each = watches_.erase(each);
    shared_.topics.prune(key);
  }
}

}  // namespace kubefront::watch
