#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/kube/request_class.h"

// Plain counters. Each worker owns a set, and hands out copies, so counting takes no lock.
namespace kubefront::observe {

enum class RetryReason : uint8_t {
  kNotSent,
  kRefused,
  kShutdownReply,
  kConnectionLost,
  kFrozen,
  kCount
};

// Why a watch left its backend. kRefresh: to fetch a bookmark before it is needed.
enum class MoveReason : uint8_t {
  kConnectionLost,
  kFrozen,
  kStopping,
  kUnready,
  kDrained,
  kRemoved,
  kCredentialsChanged,
  kRefresh,
  kCount
};

// Named after the config key, in `limits` or `timeouts`, that was passed.
enum class Limit : uint8_t {
  kHeaderBytes,
  kUrlBytes,
  kCertificateChainBytes,
  kStreamsPerConnection,
  kConnections,
  kConnectionsPerAddress,
  kHandshakes,
  kResetsPerSecond,
  kControlFramesPerSecond,
  kContinuationFrames,
  kReplayBodyBytes,
  kReplayTotalBytes,
  kRetriesPerSecond,
  kWatchEventBytes,
  kBufferedBytes,
  kHandshakeTimeout,
  kRequestHeadTimeout,
  kRequestBodyTimeout,
  kDescriptors,
  kMalformed,
  kCount
};

// The names in /metrics and /status.
std::string_view to_string(RetryReason reason);
std::string_view to_string(MoveReason reason);
std::string_view to_string(Limit limit);

template <class Enum>
struct Counters {
  std::array<uint64_t, static_cast<size_t>(Enum::kCount)> values{};

  void add(Enum which) { ++values[static_cast<size_t>(which)]; }
};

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
  uint64_t connections_opened = 0;  // to the backend, by workers
  size_t open_requests = 0;         // neither watches nor tunnels
  size_t open_watches = 0;
  size_t open_tunnels = 0;  // upgrades, and connections in passthrough
  std::array<VerbStats, kube::kVerbCount> verbs{};
};

// The users with the most requests lately, in bounded space.
class UserTally {
 public:
  // Allocates only for a user that it does not hold.
  void count(std::string_view user);
  void merge(const UserTally& other);
  // Called once a minute, so that old traffic fades.
  void decay();

  struct User {
    std::string name;
    uint64_t requests = 0;  // never more than the truth
  };
  std::vector<User> busiest(size_t at_most) const;
  uint64_t total() const { return total_; }

 private:
  static constexpr size_t kSets = 64;
  static constexpr size_t kWays = 4;
  static constexpr size_t kMaxNameBytes = 256;

  void add(std::string_view user, uint64_t requests);

  std::array<std::array<User, kWays>, kSets> sets_;
  uint64_t total_ = 0;
};

struct Stats {
  void merge(const Stats& other);

  std::map<std::string, BackendStats> backends;  // by address
  BackendStats local;                            // replies that we made ourselves
  Counters<RetryReason> retries;
  Counters<MoveReason> watch_resumptions;
  uint64_t watches_ended = 0;  // ended cleanly because they could not be resumed
  Counters<Limit> refusals;
  UserTally users;
  uint64_t connections_accepted = 0;
  size_t open_connections = 0;
  size_t buffered_bytes = 0;
};

}  // namespace kubefront::observe
