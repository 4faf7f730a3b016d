#pragma once

#include <string_view>

#include "proxy/observe/stats.h"

// Retries need evidence. client-go repeats any verb on a Retry-After, so that needs evidence too.
namespace kubefront::exchange {

// The backend provably did not run the request.
constexpr bool was_not_processed(observe::RetryReason reason) {
  return reason == observe::RetryReason::kNotSent || reason == observe::RetryReason::kRefused ||
         reason == observe::RetryReason::kShutdownReply;
}

struct Verdict {
  int status;
  std::string_view message;
  bool invites_retry;
};

inline constexpr Verdict kFateUnknown{
    502, "the connection to the apiserver broke, and the request may or may not have been applied",
    false};
inline constexpr Verdict kBadResponse{502, "the apiserver's response was malformed or cut short",
                                      false};
inline constexpr Verdict kTimedOut{504, "the apiserver did not answer in time", false};
inline constexpr Verdict kUnavailable{503, "no apiserver is available", true};
// An informer that gets a 429 watches again; after a 5xx it lists everything again.
inline constexpr Verdict kUnavailableForWatch{429, "no apiserver is available", true};

}  // namespace kubefront::exchange
