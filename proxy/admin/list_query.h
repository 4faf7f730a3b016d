#pragma once

#include <limits>

#include "proxy/observe/caller_rows.h"

namespace kubefront::admin {

enum class Order : uint8_t { kRequests, kBytes, kTime, kWatches, kErrors, kCount };

inline std::string_view to_string(Order order) {
  return name_of(order, "requests", "bytes", "time", "watches", "errors");
}

// The query of /callers or /client-certificates: by=GROUPING&sort=ORDER&limit=N, each optional.
struct ListQuery {
  explicit ListQuery(std::string_view query);

  observe::Grouping by = observe::Grouping::kUser;
  Order sort = Order::kRequests;
  size_t limit = std::numeric_limits<size_t>::max();
  std::string error;
};

}  // namespace kubefront::admin
