#pragma once

#include "proxy/config/config.h"
#include "tls/loop_guard.h"

namespace kubefront::discovery {

inline constexpr const char* kOwnAddressProblem = "this proxy's own address";
inline constexpr const char* kOwnAddressFix = "change `listen` or `backends`";

// Those of `listen` and `pods.advertise`.
std::vector<files::HostPort> own_addresses(const config::Config& config);
// Whether, on this host, a backend's IP address and port lead to one of them.
bool is_own_address(const std::vector<files::HostPort>& own, const files::HostPort& address);

// The operator may chain two kubefronts, unless both terminate: the second would take our
// front-proxy certificate for a client's. Discovery never chains them.
tls::LoopGuard loop_guard_for(config::Mode mode, bool is_configured);

}  // namespace kubefront::discovery
