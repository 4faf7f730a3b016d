#pragma once

#include <map>
#include <queue>
#include <vector>

#include "proxy/base/clock.h"
#include "proxy/base/payer.h"

namespace kubefront::server {

// One client connection's hold on memory or descriptors.
struct Holder {
  Payer payer;
  uint64_t serial;  // of the connection
  size_t amount;    // what closing it frees
  size_t blame;     // what it counts for
  TimePoint new_until;
};

// Gives out connections in the order in which they are to be closed: from the party with the most
// blame left, and within it from the member with the most. Of a member's connections those with the
// most go first, and of those that are about alike the oldest.
class Ranking {
 public:
  explicit Ranking(const std::vector<Holder>& holders);

  bool empty() const { return by_blame_.empty(); }
  size_t greatest_blame() const { return empty() ? 0 : by_blame_.top().first; }
  Holder take();

 private:
  struct Member {
    size_t blame = 0;
    std::vector<Holder> holders;  // the next is last
  };
  struct Party {
    size_t blame = 0;
    std::map<uint64_t, Member> members;
    std::priority_queue<std::pair<size_t, Member*>> by_blame;
  };

  std::map<uint64_t, Party> parties_;
  std::priority_queue<std::pair<size_t, Party*>> by_blame_;
};

}  // namespace kubefront::server
