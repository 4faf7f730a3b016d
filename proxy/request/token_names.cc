#include "proxy/request/token_names.h"

namespace kubefront::request {

bool TokenNames::resolve(Principal& principal) {
  if (!principal.is_unnamed_token()) return false;
  const std::lock_guard lock(mutex_);
  const Entry* entry = entries_.find(principal.token);
  if (entry == nullptr) return false;
  principal.user = entry->user;
  return entry->retry_at == kUnderReview;
}

TokenNames::Turn TokenNames::begin_review(const tls::Sha256& token, TimePoint now) {
  const std::lock_guard lock(mutex_);
  const Entry* entry = entries_.find(token);
  if (entry != nullptr && (entry->user || now < entry->retry_at)) return Turn::kNotNeeded;
  if (!pace_.take(now, kReviewsPerSecond, kReviewsPerSecond)) return Turn::kLater;
  put(token, {.retry_at = kUnderReview});
  return Turn::kNow;
}

TokenNames::Turn TokenNames::begin_awaited_review(const tls::Sha256& token, TimePoint now) {
  const std::lock_guard lock(mutex_);
  if (const Entry* entry = entries_.find(token)) {
    if (entry->user || (entry->refused && now < entry->retry_at)) return Turn::kNotNeeded;
    if (entry->retry_at == kUnderReview) return Turn::kLater;
  }
  put(token, {.retry_at = kUnderReview});
  return Turn::kNow;
}

void TokenNames::end_review(const tls::Sha256& token, UserPtr user, TimePoint retry_at,
                            bool refused) {
  const std::lock_guard lock(mutex_);
  put(token, {std::move(user), retry_at, refused});
}

void TokenNames::forget(const tls::Sha256& token) {
  const std::lock_guard lock(mutex_);
  entries_.erase(token);
}

void TokenNames::expire(TimePoint now) {
  const std::lock_guard lock(mutex_);
  entries_.expire(now, 1h);
}

size_t TokenNames::size() const {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

void TokenNames::put(const tls::Sha256& token, Entry entry) {
  constexpr size_t kEntryBytes = 112;
  size_t bytes = kEntryBytes;
  if (entry.user) {
    bytes += sizeof(User) + entry.user->name.size();
    for (const auto& group : entry.user->groups) bytes += sizeof(std::pmr::string) + group.size();
  }
  entries_.put(token, std::move(entry), bytes);
}

}  // namespace kubefront::request
