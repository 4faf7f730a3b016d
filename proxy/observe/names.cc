// The names that users see in /metrics and /status. Switches, so that the compiler notices a gap.
#include "proxy/observe/report.h"
#include "proxy/observe/stats.h"

namespace kubefront::observe {

std::string_view to_string(BackendState state) {
  switch (state) {
    case BackendState::kUnknown: return "unknown";
    case BackendState::kReady: return "ready";
    case BackendState::kUnready: return "unready";
    case BackendState::kStarting: return "starting";
    case BackendState::kStopping: return "stopping";
    case BackendState::kFrozen: return "frozen";
    case BackendState::kDown: return "down";
  }
  return {};
}

std::string_view to_string(RetryReason reason) {
  switch (reason) {
    case RetryReason::kNotSent: return "not_sent";
    case RetryReason::kRefused: return "refused";
    case RetryReason::kShutdownReply: return "shutdown_reply";
    case RetryReason::kConnectionLost: return "connection_lost";
    case RetryReason::kFrozen: return "frozen";
    case RetryReason::kCount: break;
  }
  return {};
}

std::string_view to_string(MoveReason reason) {
  switch (reason) {
    case MoveReason::kConnectionLost: return "connection_lost";
    case MoveReason::kFrozen: return "frozen";
    case MoveReason::kStopping: return "stopping";
    case MoveReason::kUnready: return "unready";
    case MoveReason::kDrained: return "drained";
    case MoveReason::kRemoved: return "removed";
    case MoveReason::kCredentialsChanged: return "credentials_changed";
    case MoveReason::kRefresh: return "refresh";
    case MoveReason::kCount: break;
  }
  return {};
}

std::string_view to_string(Limit limit) {
  switch (limit) {
    case Limit::kHeaderBytes: return "header_bytes";
    case Limit::kUrlBytes: return "url_bytes";
    case Limit::kCertificateChainBytes: return "certificate_chain_bytes";
    case Limit::kStreamsPerConnection: return "streams_per_connection";
    case Limit::kConnections: return "connections";
    case Limit::kConnectionsPerAddress: return "connections_per_address";
    case Limit::kHandshakes: return "handshakes";
    case Limit::kResetsPerSecond: return "resets_per_second";
    case Limit::kControlFramesPerSecond: return "control_frames_per_second";
    case Limit::kContinuationFrames: return "continuation_frames";
    case Limit::kReplayBodyBytes: return "replay_body_bytes";
    case Limit::kReplayTotalBytes: return "replay_total_bytes";
    case Limit::kRetriesPerSecond: return "retries_per_second";
    case Limit::kWatchEventBytes: return "watch_event_bytes";
    case Limit::kBufferedBytes: return "buffered_bytes";
    case Limit::kHandshakeTimeout: return "handshake_timeout";
    case Limit::kRequestHeadTimeout: return "request_head_timeout";
    case Limit::kRequestBodyTimeout: return "request_body_timeout";
    case Limit::kDescriptors: return "descriptors";
    case Limit::kMalformed: return "malformed";
    case Limit::kCount: break;
  }
  return {};
}

}  // namespace kubefront::observe
