#pragma once

#include <array>
#include <chrono>
#include <string>

#include "proxy/kube/request_class.h"

namespace kubefront::upstream {

// Statuses that are counted by themselves. Others count by class, so that a pod behind the proxy
// subresource cannot grow the label set.
inline constexpr std::array kCountedStatuses{101, 200, 201, 202, 204, 301, 302, 304, 400,
                                             401, 403, 404, 405, 406, 408, 409, 410, 413,
                                             414, 415, 422, 429, 431, 500, 502, 503, 504};
inline constexpr size_t kStatusSlots = kCountedStatuses.size() + 6;
// "200", "4xx" or "other".
std::string status_label(size_t slot);

// Upper bounds of the latency buckets, in microseconds.
inline constexpr std::array<int64_t, 14> kLatencyBounds{
    1'000,   2'500,   5'000,     10'000,    25'000,    50'000,     100'000,
    250'000, 500'000, 1'000'000, 2'500'000, 5'000'000, 15'000'000, 60'000'000};

struct VerbStats {
  std::array<uint64_t, kStatusSlots> by_status{};
  std::array<uint64_t, kLatencyBounds.size() + 1> by_latency{};  // not cumulative
  uint64_t total_microseconds = 0;
};

// One backend's traffic.
struct BackendStats {
  // `latency` is the time to the response head. Allocates nothing.
  void count_response(kube::Verb verb, int status, std::chrono::microseconds latency);
  void merge(const BackendStats& other);

  uint64_t requests = 0;            // counted by count_response; in passthrough, none
  uint64_t failures = 0;            // of those, 429 and 5xx: the API did not do its job
  uint64_t connections_opened = 0;  // to the backend, by workers
  size_t open_requests = 0;         // these three are copies of a Host's load
  size_t open_watches = 0;
  size_t open_tunnels = 0;  // upgrades, and connections in passthrough
  std::array<VerbStats, kube::kVerbCount> verbs{};
};

}  // namespace kubefront::upstream
