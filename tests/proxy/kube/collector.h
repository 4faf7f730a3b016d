#pragma once

#include <string>
#include <utility>
#include <vector>

#include "proxy/kube/watch_framer.h"

namespace kubefront::kube {

// A WatchEvent that owns its text.
struct Collected {
  EventType type = EventType::kUnreadable;
  std::string bytes;
  std::string version;
  bool ends_initial_events = false;
  int error_code = 0;
  bool oversized = false;

  bool operator==(const Collected&) const = default;
};

class Collector final : public WatchFramer::Sink {
 public:
  bool on_event(const WatchEvent& event) override {
    forwarded += event.bytes;
    events.push_back({event.type, std::string(event.bytes), std::string(event.version),
                      event.ends_initial_events, event.error_code});
    return events.size() < stop_after;
  }

  bool on_oversized(std::string_view piece, bool last) override {
    forwarded += piece;
    pieces_ += piece;
    if (last) events.push_back({.bytes = std::exchange(pieces_, {}), .oversized = true});
    return events.size() < stop_after;
  }

  std::vector<Collected> events;
  std::string forwarded;
  size_t stop_after = SIZE_MAX;

 private:
  std::string pieces_;
};

}  // namespace kubefront::kube
