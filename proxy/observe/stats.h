#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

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

template <class Enum>
struct Counters {
  std::array<uint64_t, static_cast<size_t>(Enum::kCount)> values{};

  void add(Enum which) { ++values[static_cast<size_t>(which)]; }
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
};

// The users with the most requests lately, in bounded space.
class UserTally {
 public:
  // Allocates only for a user that it does not hold.
  void count(std::string_view user);
  void merge(const UserTally& other);
  // Called once a minute, so that old traffic fades.
  void decay();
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
