#include "proxy/watch/topics.h"

#include <algorithm>

namespace kubefront::watch {

// If only the hashes are equal, the feed has one member and the other is alone again.
std::shared_ptr<Feed> Topics::find(const std::string& key, Member& member, Paired& paired) {
  member.key_hash = std::hash<std::string>()(key);
  const std::lock_guard lock(mutex_);
  if (const auto found = feeds_.find(key); found != feeds_.end()) {
    if (std::shared_ptr<Feed> feed = found->second.lock()) return feed;
  }
  const auto [slot, is_first] = lone_.try_emplace(member.key_hash, &member);
  if (is_first) {
    member.alone_in = &paired;
    return nullptr;
  }
  slot->second->alone_in->insert(slot->second);
  lone_.erase(slot);
  auto feed = std::make_shared<Feed>();
  feeds_[key] = feed;
  return feed;
}

Paired Topics::take(Paired& paired) {
  const std::lock_guard lock(mutex_);
  for (Member* member : paired) member->alone_in = nullptr;
  return std::exchange(paired, {});
}

void Topics::withdraw(Member& member) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(member.alone_in, nullptr)->erase(&member) == 0) lone_.erase(member.key_hash);
  constexpr size_t kUsualSlots = 1024;
  if (lone_.bucket_count() > 8 * lone_.size() + kUsualSlots) lone_.rehash(0);
}

void Topics::prune(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = feeds_.find(key);
  if (found != feeds_.end() && found->second.expired()) feeds_.erase(found);
}

size_t Topics::count_shared() const {
  const std::lock_guard lock(mutex_);
  return static_cast<size_t>(std::ranges::count_if(feeds_, [](const auto& each) {
    const std::shared_ptr<Feed> feed = each.second.lock();
    return feed && feed->followers > 0;
  }));
}

}  // namespace kubefront::watch
