#pragma once

#include <chrono>
#include <string>

#include "tls/certificate.h"

namespace kubefront::certs {

inline constexpr std::chrono::seconds kExpiryWarning = std::chrono::days(30);

// "expires in 12 days, at ...", "expired 3 hours ago, at ..." or "is not valid until ...".
std::string describe_dates(const tls::Window& window, int64_t now);

}  // namespace kubefront::certs
