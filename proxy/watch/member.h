#pragma once

#include <unordered_set>

#include "proxy/watch/readmission.h"

namespace kubefront::watch {

class Member;
class SharedWatch;

// Twice what a watch of its own lets a client leave unread.
inline constexpr size_t kMaxQueued = 128 * size_t{1024};
// So that a client cannot make us open watches by joining and falling back.
inline constexpr Duration kPauseAfterFallback = 10s;

// One worker's members that were alone until an equal appeared. Only Topics may touch it.
using Paired = std::unordered_set<Member*>;

// A client's watch, as sharing sees it. It is alone, or it waits to join a SharedWatch, or it leads
// or follows in one.
class Member : public ListHook<Member> {
 public:
  virtual ResumableWatch& watch() = 0;
  // What its client has not read yet.
  virtual size_t queued() = 0;
  // While it follows, no backend ends it at its timeout.
  virtual void keep_own_timeout(bool keep) = 0;

  uint64_t position() { return watch().cursor().position(); }
  Duration time_left() { return watch().time_left().value_or(0s); }

  void start_waiting() {
    last_change = position();
    has_seen_change = false;
    lead = 0;
  }
  bool is_waiting() const { return shared == nullptr && ListHook<Member>::is_linked(); }

  SharedWatch* shared = nullptr;
  TimePoint may_share_at = kLongAgo;
  TimePoint in_role_since;  // of waiting, following or leading
  // While it follows: when an apiserver last let it have this watch, and which.
  TimePoint admitted_at;
  unsigned admitted_by = 0;
  std::unique_ptr<Readmission> readmission;

  // While it is alone. Other workers read these, under the lock of Topics.
  Paired* alone_in = nullptr;
  size_t key_hash = 0;

  // While it has a stream of its own.
  uint64_t last_change = 0;      // its present stream shows that no event lies after this
  bool has_seen_change = false;  // on that stream, at `last_change`
  // The first change that the leader lacked, and since when.
  uint64_t lead = 0;
  TimePoint lead_since;

 protected:
  ~Member() = default;
};

}  // namespace kubefront::watch
