#include "proxy/upstream/backend_stats.h"

#include <algorithm>

#include "proxy/base/metric.h"

namespace kubefront::upstream {
namespace {

// Slots after kCountedStatuses are "other", then 1xx to 5xx.
constexpr auto kSlotOfStatus = [] {
  std::array<uint8_t, 600> slots{};
  for (size_t status = 0; status < slots.size(); ++status) {
    slots[status] = static_cast<uint8_t>(kCountedStatuses.size() + status / 100);
  }
  for (size_t slot = 0; slot < kCountedStatuses.size(); ++slot) {
    slots[static_cast<size_t>(kCountedStatuses[slot])] = static_cast<uint8_t>(slot);
  }
  return slots;
}();

}  // namespace

std::string status_label(size_t slot) {
  if (slot < kCountedStatuses.size()) return std::to_string(kCountedStatuses[slot]);
  const size_t hundreds = slot - kCountedStatuses.size();
  return hundreds == 0 ? "other" : std::to_string(hundreds) + "xx";
}

void BackendStats::count_response(kube::Verb verb, int status, std::chrono::microseconds latency) {
  VerbStats& counts = verbs[static_cast<size_t>(verb)];
  const auto code = static_cast<size_t>(status);
  const int64_t microseconds = std::max<int64_t>(latency.count(), 0);
  size_t bucket = 0;
  while (bucket < kLatencyBounds.size() && microseconds > kLatencyBounds[bucket]) ++bucket;

  ++requests;
  if (status == 429 || status >= 500) ++failures;
  ++counts.by_status[kSlotOfStatus[code < kSlotOfStatus.size() ? code : 0]];
  ++counts.by_latency[bucket];
  counts.total_microseconds += static_cast<uint64_t>(microseconds);
}

void BackendStats::merge(const BackendStats& other) {
  requests += other.requests;
  failures += other.failures;
  connections_opened += other.connections_opened;
  open_requests += other.open_requests;
  open_watches += other.open_watches;
  open_tunnels += other.open_tunnels;
  for (size_t verb = 0; verb < verbs.size(); ++verb) {
    add_each(verbs[verb].by_status, other.verbs[verb].by_status);
    add_each(verbs[verb].by_latency, other.verbs[verb].by_latency);
    verbs[verb].total_microseconds += other.verbs[verb].total_microseconds;
  }
}

}  // namespace kubefront::upstream
