#pragma once

#include <deque>
#include <filesystem>
#include <optional>

#include "proxy/net/loop.h"
#include "proxy/router/counters.h"

namespace kubefront::router {

// A connection to the instance that has this folder. Empty if there is none; `problem` says why.
Descriptor connect_to_instance(const std::filesystem::path& state_dir, std::string& problem);

// The way to one cluster's instance, and the clients that it has not taken yet. It never blocks.
class InstanceLink {
 public:
  InstanceLink(net::Loop& loop, std::string cluster, std::filesystem::path state_dir,
               Refusals& refusals);

  void hand_off(Descriptor client);
  // Call a few times a second.
  void drop_overdue();
  void drop_oldest(Refusal reason);

  size_t size() const { return waiting_.size(); }
  uint64_t handed_over() const { return handed_over_; }
  const std::filesystem::path& state_dir() const { return state_dir_; }

 private:
  struct Waiting {
    Descriptor client;
    TimePoint deadline;
  };

  void flush();
  void connect();
  void wait_for_instance(const std::string& problem);

  net::Loop& loop_;
  const std::string cluster_;
  const std::filesystem::path state_dir_;
  Refusals& refusals_;
  Descriptor link_;
  std::optional<net::Readiness> writable_;
  net::Timer retry_;
  std::deque<Waiting> waiting_;
  std::optional<TimePoint> absent_since_;
  uint64_t handed_over_ = 0;
};

}  // namespace kubefront::router
