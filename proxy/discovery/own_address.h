#pragma once

#include "proxy/config/config.h"

namespace kubefront::discovery {

inline constexpr const char* kOwnAddressProblem = "this proxy's own address";
inline constexpr const char* kOwnAddressFix = "change `listen` or `backends`";

// Whether, on this host, a backend's IP address and port are among those of `listen`.
bool is_own_address(const config::Config& config, const files::HostPort& address);

}  // namespace kubefront::discovery
