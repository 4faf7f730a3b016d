#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/kube/watch_framer.h"

namespace kubefront::kube {

// The same watch as a WatchList. Before an apiserver answers that, it has its cache of the resource
// catch up with `version`, or else with etcd. It needs no right beyond those of the watch.
std::string catch_up_target(std::string_view watch, uint64_t version = 0);

// A version as etcd counts it; 0 if it is anything else.
uint64_t version_number(std::string_view version);

// Knows from where a watch can continue. It keeps no copy of the request, since one exists for
// every open watch.
class WatchCursor {
 public:
  WatchCursor(std::string_view target, std::string_view accept);

  // Call for each event that was forwarded or hidden.
  void advance(const WatchEvent& event);
  // An event passed unread, so the position is unknown until a later one gives it.
  void lose_position();
  // No event lies between the present position and that one, if it is later.
  void skip_to(uint64_t position);

  // The version up to which every event has passed; 0 if that is unknown, or no number.
  uint64_t position() const { return version_number(version_); }
  // Whether target_for() continues the watch with no event lost or repeated. True too when
  // nothing was forwarded and the original request may simply be repeated.
  bool can_resume() const;
  // Whether target_for() asks for bookmarks and names a version, so that a bookmark refreshes it.
  bool follows_bookmarks() const;
  // Asking for the bookmark that ends the opening events gets an error on an old etcd, and objects
  // in place of a table from 1.32. If `first` shows that, this makes target_for() stop asking, and
  // returns true.
  bool stop_asking_for_snapshot_end(const WatchEvent& first);
  // Whether every attempt has asked for bookmarks.
  bool gets_bookmarks() const { return gets_bookmarks_; }
  bool client_wants_bookmarks() const;
  bool wants_table() const;
  // Until its initial events have ended.
  bool is_watch_list() const { return phase_ == Phase::kWatchList; }
  // The client's timeoutSeconds; none if absent or zero.
  std::optional<int64_t> timeout_seconds() const;

  // The target for the first or a later attempt. `timeout_seconds` replaces the client's.
  std::string target_for(std::string_view original, std::optional<int64_t> timeout_seconds) const;

 private:
  // What must pass before an event's version is a position in the stream.
  enum class Phase : uint8_t {
    kLive,       // nothing
    kSnapshot,   // the opening ADDED events, which come in no order
    kWatchList,  // the bookmark that ends the initial events
    kNever,      // the watch has failed, or we do not understand its query
  };

  std::string version_;  // empty while the position is unknown
  int32_t timeout_seconds_ = 0;
  Phase phase_ = Phase::kLive;
  bool untouched_ : 1 = true;   // no event has passed
  bool repeatable_ : 1 = true;  // until then, asking again misses nothing
  bool readable_ : 1 = false;   // the response is sure to be in an encoding that we parse
  bool client_wants_bookmarks_ : 1 = false;
  bool gets_bookmarks_ : 1 = false;
  bool wants_table_ : 1 = false;
  bool asks_for_snapshot_end_ : 1 = false;
};

}  // namespace kubefront::kube
