#pragma once

#include <mutex>
#include <unordered_map>

#include "proxy/base/fair_share.h"
#include "proxy/config/rule.h"
#include "proxy/net/remote_callback.h"

namespace kubefront::rules {

// The rate and the concurrency of one rule, over all workers.
class Throttle {
 public:
  // One request's place among those that may be open.
  struct Slot : ListHook<Slot> {
    Slot(ClientId holder, net::RemoteCallback granted)
        : payer(holder), on_granted(std::move(granted)) {}

    const ClientId payer;
    net::RemoteCallback on_granted;
    bool is_held = false;  // guarded by the throttle
  };

  explicit Throttle(const config::Throttle& settings) : settings_(settings) {}

  // After false, and if `may_wait`, on_granted follows when its turn comes.
  bool take(Slot& slot, bool may_wait);
  // Also withdraws one that waits.
  void release(Slot& slot);
  // Books the earliest start that the rate allows, unless that is after `latest`.
  std::optional<TimePoint> book_start(ClientId payer, TimePoint now, TimePoint latest);

 private:
  struct Share {
    size_t open = 0;
    IntrusiveList<Slot> waiting;
  };

  const config::Throttle settings_;
  std::mutex mutex_;
  std::unordered_map<ClientId, Share> shares_;          // only while a request is open
  std::unordered_map<ClientId, TimePoint> paid_until_;  // only while that is ahead
  TimePoint swept_at_ = kLongAgo;
};

}  // namespace kubefront::rules
