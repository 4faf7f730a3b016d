#pragma once

#include <cstdint>
#include <string_view>

#include "proxy/base/descriptor.h"

// What the router says on an instance's Unix socket. Each message is one byte, and a client's
// socket travels beside it. A router and an instance may be of different releases.
namespace kubefront::net {

// In the instance's `state_dir`.
inline constexpr std::string_view kHandoffSocket = "route.sock";
// After this byte, the connection is one to the instance's `metrics` listener.
inline constexpr char kMetricsFollow = 'm';

// Returns 0, or errno. The instance gets a copy of `client`.
int hand_off(int link, int client);

struct Handoff {
  enum class Kind : uint8_t { kNothingYet, kClient, kMetrics, kEnd };

  Kind kind;
  Descriptor client;  // empty if the kernel has closed it, for want of a descriptor
};

Handoff take_handoff(int link);

}  // namespace kubefront::net
