#pragma once

#include <string_view>

#include "proxy/base/metric.h"

namespace kubefront::config {

// Most are named after the key, in `limits` or `timeouts`, that was passed.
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
  kUnreadTimeout,
  kBackendConnections,
  kListQueue,
  kTokenReview,
  kCount
};

inline std::string_view to_string(Limit limit) {
  return name_of(limit, "header_bytes", "url_bytes", "certificate_chain_bytes",
                 "streams_per_connection", "connections", "connections_per_address", "handshakes",
                 "resets_per_second", "control_frames_per_second", "continuation_frames",
                 "replay_body_bytes", "replay_total_bytes", "retries_per_second",
                 "watch_event_bytes", "buffered_bytes", "handshake_timeout", "request_head_timeout",
                 "request_body_timeout", "descriptors", "malformed", "unread_timeout",
                 "backend_connections", "list_queue", "token_review");
}

inline const MetricBy<Limit> kRefusals("limit", {"refusals_total", "/refusals",
                                                 "Times that a limit or a deadline was enforced."});

}  // namespace kubefront::config
