#pragma once

#include <string_view>

#include "proxy/kube/watch_framer.h"

// Finds the few facts that resuming needs in one whole frame, without decoding the rest of it.
namespace kubefront::kube {

WatchEvent read_json_event(std::string_view frame);
WatchEvent read_protobuf_event(std::string_view frame);
WatchEvent read_cbor_event(std::string_view frame);

// Whether it is JSON, and its object is the apiserver's Table.
bool holds_table(std::string_view frame);

inline constexpr std::string_view kInitialEventsEnd = "k8s.io/initial-events-end";

inline EventType event_type(std::string_view name) {
  if (name == "MODIFIED") return EventType::kModified;
  if (name == "ADDED") return EventType::kAdded;
  if (name == "DELETED") return EventType::kDeleted;
  if (name == "BOOKMARK") return EventType::kBookmark;
  if (name == "ERROR") return EventType::kError;
  return EventType::kUnreadable;
}

}  // namespace kubefront::kube
