#pragma once

#include "proxy/admit/gate.h"
#include "proxy/base/fair_share.h"

namespace kubefront::admit {

// Some requests need a backend connection to themselves (RequestInfo::may_share_connection). Two
// Gates divide those connections, so that long requests never fill the way by which every new
// token enters.
struct ConnectionCount {
  template <class Need>
  Freed give_back(const Need& need) {
    share.add(need.payer, -1);
    return Freed::kAnyone;
  }
  bool is_full() const { return share.free_of(capacity) <= 0; }

  size_t capacity;
  FairShare share;
};

// For a stranger's request, until it is answered. Here the party is its address, and the member is
// its connection.
struct EntryConnections : ConnectionCount {
  EntryConnections() : ConnectionCount{256} {}

  struct Need {
    Payer payer;
    bool has_body;
  };

  bool try_take(Need& need) {
    constexpr int64_t kMaxPerConnection = 100;  // what the apiserver allows one connection
    const auto [by_connection, by_address] = share.held_by(need.payer);
    const int64_t free = share.free_of(capacity);
    // Many clients may be behind one address, and each token needs one request to be proven. So a
    // connection's first may go further: all the way, if it has no body with which to drag it out.
    const bool has_room = by_connection > 0 ? by_connection < kMaxPerConnection && by_address < free
                                            : free > 0 && (!need.has_body || by_address < 3 * free);
    if (has_room) share.add(need.payer, 1);
    return has_room;
  }
};

// For every other request, and for a stranger's from its answer on.
struct OwnConnections : ConnectionCount {
  OwnConnections() : ConnectionCount{1024} {}

  struct Need {
    Payer payer;
  };

  bool try_take(Need& need) {
    const bool has_room = share.has_room(need.payer, capacity);
    if (has_room) share.add(need.payer, 1);
    return has_room;
  }
};

}  // namespace kubefront::admit
