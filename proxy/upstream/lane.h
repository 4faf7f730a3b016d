#pragma once

#include "proxy/upstream/link.h"

namespace kubefront::upstream {

class Pool;

// Requests share connections only within a lane.
struct LaneId {
  enum class Kind : uint8_t {
    kShared,      // HTTP/2
    kSharedLong,  // HTTP/2, for watches and logs, so that they never delay a short request
    // HTTP/1.1, for whoever the apiserver may not know: over HTTP/2 each would earn a GOAWAY
    kSerial,
    kSerialLong,
    kDedicated,  // HTTP/1.1, used once, for an upgrade
  };
  static constexpr size_t kKindCount = 5;

  Credential credential = Credential::kNone;
  Kind kind = Kind::kSerial;
};

inline bool is_shared(LaneId::Kind kind) {
  return kind == LaneId::Kind::kShared || kind == LaneId::Kind::kSharedLong;
}

// A request that needs a connection. Unlinking it withdraws it.
class Waiter : public ListHook<Waiter> {
 public:
  // The link has a spare stream.
  virtual void on_link(Link& link) = 0;
  virtual void on_unreachable() = 0;

  TimePoint waiting_since;

 protected:
  ~Waiter() = default;
};

// One worker's connections of one kind to one backend, and the requests that wait for them.
// It fills a connection before it opens another, so that requests share records and system calls.
class Lane final : private Link::Owner {
 public:
  Lane(const Environment& environment, Pool& pool, LaneId id);

  // Calls on_link() at once if it can.
  void serve(Waiter& waiter);
  // Call a few times a second.
  void sweep();

  template <class Visit>
  void for_each_link(const Visit& visit) {
    links_.visit_each(visit);
  }

 private:
  void on_link_capacity(Link& link) override;
  void on_link_closed(Link& link, int error, std::string_view reason) override;

  Link* find_spare();
  void serve_waiting();
  void open_links();
  bool should_wait_for_reuse();

  const Environment& environment_;
  Pool& pool_;
  LaneId id_;
  OwnerSet<Link> links_;
  IntrusiveList<Link> spare_;  // may also hold links that have filled up since
  IntrusiveList<Waiter> waiting_;
  net::Task serve_soon_;
  net::Timer serve_later_;
  TimePoint last_served_ = kLongAgo;
  size_t dialing_ = 0;
  bool multiplexed_;
};

}  // namespace kubefront::upstream
