#pragma once

#include "proxy/server/session.h"

namespace kubefront::server {

// When memory or descriptors run short, closes connections of the client that holds the most.
// A client's connections count together, so spreading its load over many does not hide it.
class LoadShedder {
 public:
  LoadShedder(net::Loop& loop, OwnerSet<Session>& sessions, const config::Limits& limits,
              config::Refusals& refusals);

  MemoryBudget& memory() { return memory_; }
  // Call while connections are close to their limit. Does nothing unless one client has many.
  // True if it has closed some, or may do so once the new connections have had their time.
  bool make_room();

 private:
  void on_memory_exceeded() { loop_.defer_urgently(shed_soon_); }
  void shed_memory();

  net::Loop& loop_;
  OwnerSet<Session>& sessions_;
  config::Refusals& refusals_;
  MemoryBudget memory_;
  net::Task shed_soon_;
  TimePoint next_look_for_room_ = kLongAgo;
};

}  // namespace kubefront::server
