#include "proxy/watch/followers.h"

namespace kubefront::watch {
namespace {

// What one turn of the loop copies. Each follower counts as 4 KiB more, for its write.
constexpr size_t kBytesPerTurn = 512 * size_t{1024};
constexpr size_t kBytesPerWrite = 4096;
constexpr Duration kUsefulTerm = 1min;
// It leaves ten minutes of the hour for its turn to come.
constexpr Duration kAdmissionLasts = 50min;
// Each check walks all followers.
constexpr Duration kBetweenAdmissionChecks = 2s;

}  // namespace

// The leader must be one of the least advanced, or the others would miss events. Among those with
// time left the longest standing comes first, so that a client that keeps joining and leaving never
// gets its turn.
Feed::Bid::Rank rank_to_lead(Member& follower, TimePoint now) {
  const Duration left = follower.time_left();
  // By its deadline, so that bids from different moments compare alike.
  const Duration shortness = left >= kUsefulTerm ? 0s : TimePoint::max() - (now + left);
  return {Feed::Bid::Role::kFollower, follower.position(), !follower.watch().can_resume(),
          shortness, follower.in_role_since};
}

Followers::~Followers() {
  for (auto* list : {&due_, &served_}) {
    while (!list->empty()) remove(list->front());
  }
}

void Followers::add(Member& member, const Feed::View& view) {
  member.admitted_at = member.in_role_since = now();
  member.admitted_by = member.watch().host()->slot();
  cluster_.counts().add(kFollowers);
  ++feed_.followers;
  (is_in_round() ? due_ : served_).push_back(member);
  member.keep_own_timeout(true);
  member.watch().follow(view.has_events ? 0 : view.position);
}

void Followers::remove(Member& follower) {
  follower.ListHook<Member>::unlink();
  if (follower.readmission) {
    follower.readmission->cancel();
    cluster_.loop().dispose(std::move(follower.readmission));
  }
  follower.shared = nullptr;
  cluster_.counts().add(kFollowers, -1);
  --feed_.followers;
}

void Followers::begin_round(Feed::Round round) {
  round_ = std::move(round);
  if (is_in_round()) due_.splice(due_.end(), served_);
}

void Followers::serve_some() {
  for (size_t cost = 0; !due_.empty() && cost < kBytesPerTurn;) {
    cost += round_.bytes + kBytesPerWrite;
    serve(due_.front());
  }
  if (due_.empty()) round_ = {};
}

void Followers::serve(Member& follower) {
  ResumableWatch& watch = follower.watch();
  if (follower.queued() > kMaxQueued) return fall_back(follower, Fallback::kSlow);
  // Its own watch can pass a large event on in pieces.
  if (round_.bytes > kBytesPerWrite && watch.is_short_of_memory()) {
    return fall_back(follower, Fallback::kMemory);
  }
  due_.pop_front();
  served_.push_back(follower);
  const uint64_t start = follower.position();
  for (const std::shared_ptr<const Feed::Event>& event : round_.events) {
    if (event->position <= start) continue;
    watch.pass_on({.type = event->type, .bytes = event->bytes, .version = event->version});
    if (event->type == kube::EventType::kBookmark) continue;
    cluster_.counts().add(kSharedEvents);
    cluster_.counts().add(kSharedBytes, std::ssize(event->bytes));
  }
}

Member* Followers::best_to_lead() {
  const auto best = std::ranges::min_element(
      served_, {}, [at = now()](Member& each) { return rank_to_lead(each, at); });
  return best != served_.end() ? &*best : nullptr;
}

void Followers::fall_back(Member& follower, Fallback reason) {
  remove(follower);
  cluster_.counts().add(kFallbacks, reason);
  follower.may_share_at = now() + kPauseAfterFallback;
  follower.keep_own_timeout(false);
  follower.watch().stop_following(false);
}

void Followers::fall_back_all(Fallback reason) {
  for (auto* list : {&due_, &served_}) {
    while (!list->empty()) fall_back(list->front(), reason);
  }
}

void Followers::end_all(Subscriber::Ending ending) {
  visit_each(served_, [ending](Member& each) { each.watch().end(ending); });
}

void Followers::end_in_turn() {
  for (auto* list : {&due_, &served_}) {
    for (Member& follower : *list) follower.watch().end_in_turn();
  }
}

void Followers::readmit_those_due(TimePoint stream_moved_at) {
  if (now() - admissions_checked_at_ < kBetweenAdmissionChecks) return;
  admissions_checked_at_ = now();
  const TimePoint oldest_valid = std::max(stream_moved_at, now() - kAdmissionLasts);
  for (auto* list : {&due_, &served_}) {
    for (Member& follower : *list) {
      if (follower.readmission ||
          (follower.admitted_at > oldest_valid &&
           !cluster_.was_interrupted(follower.admitted_by, follower.admitted_at))) {
        continue;
      }
      follower.readmission = std::make_unique<Readmission>(
          follower.watch(), std::bind_front(&Followers::on_readmission, this, std::ref(follower)));
    }
  }
}

// One that is not admitted gets no more events from here. On its own it tries each apiserver, and
// ends cleanly if they refuse it.
void Followers::on_readmission(Member& follower, Readmission::Outcome outcome, unsigned slot) {
  cluster_.loop().dispose(std::move(follower.readmission));
  if (outcome == Readmission::Outcome::kNotAdmitted) fall_back(follower, Fallback::kNotReadmitted);
  if (outcome != Readmission::Outcome::kAdmitted) return;
  follower.admitted_at = now();
  follower.admitted_by = slot;
  cluster_.counts().add(kReadmissions);
}

}  // namespace kubefront::watch
