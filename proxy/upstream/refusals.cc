#include "proxy/upstream/refusals.h"

#include <algorithm>

namespace kubefront::upstream {

bool Refusals::note_failure(uint64_t kind, std::string_view description, bool is_proof,
                            TimePoint now) {
  constexpr size_t kMaxKinds = 64;
  const std::lock_guard lock(mutex_);
  auto entry = std::ranges::find(entries_, kind, &Entry::kind);
  if (entry == entries_.end()) {
    if (entries_.size() >= kMaxKinds) return false;
    entry = entries_.insert(entry, {kind, std::string(description)});
  }
  any_ = true;
  entry->failed_at = entry->tried_at = now;
  if (entry->is_avoided()) return false;
  entry->failures += is_proof ? kFailuresToAvoid : 1;
  return entry->is_avoided();
}

bool Refusals::note_success(uint64_t kind) {
  const std::lock_guard lock(mutex_);
  const auto entry = std::ranges::find(entries_, kind, &Entry::kind);
  if (entry == entries_.end()) return false;
  const bool was_avoided = entry->is_avoided();
  entries_.erase(entry);
  any_ = !entries_.empty();
  return was_avoided;
}

bool Refusals::should_avoid(uint64_t kind, bool may_try, TimePoint now) {
  const std::lock_guard lock(mutex_);
  const auto entry = std::ranges::find(entries_, kind, &Entry::kind);
  if (entry == entries_.end() || !entry->is_avoided()) return false;
  if (!may_try || now - entry->tried_at < kBetweenTrials) return true;
  entry->tried_at = now;
  return false;
}

std::vector<std::string> Refusals::describe() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> kinds;
  for (const Entry& entry : entries_) {
    if (entry.is_avoided()) kinds.push_back(entry.description);
  }
  return kinds;
}

void Refusals::expire(TimePoint now) {
  if (!any()) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [now](const Entry& entry) { return now - entry.failed_at >= 1min; });
  any_ = !entries_.empty();
}

}  // namespace kubefront::upstream
