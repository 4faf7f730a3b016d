#pragma once

#include <string_view>

#include "proxy/base/metric.h"

namespace kubefront::exchange {

// Unless the connection was lost or frozen, the backend provably has not run the request.
enum class RetryReason : uint8_t {
  kNotSent,
  kRefused,
  kShutdownReply,
  kConnectionLost,
  kFrozen,
  kPartialFailure,
  kCount
};

inline std::string_view to_string(RetryReason reason) {
  return name_of(reason, "not_sent", "refused", "shutdown_reply", "connection_lost", "frozen",
                 "partial_failure");
}

inline const MetricBy<RetryReason> kRetries("reason",
                                            {"retries_total", "/retries",
                                             "Requests that were sent to another backend."});

}  // namespace kubefront::exchange
