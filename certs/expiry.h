#pragma once

#include <chrono>
#include <string>

#include "tls/certificate.h"
#include "tls/pki.h"

namespace kubefront::certs {

inline constexpr std::chrono::seconds kExpiryWarning = std::chrono::days(30);

// "expires in 12 days, at ...", "expired 3 hours ago, at ..." or "is not valid until ...".
std::string describe_dates(const tls::Window& window, int64_t now);

// A bundle in mid-rotation still works when its old CA ends, but what that CA signed does not.
// "holds a CA that expires in ...", or empty if there is no such CA.
std::string describe_old_ca(const tls::Validity& validity, int64_t now);
inline constexpr const char* kFinishRotation =
    "reissue the apiservers' and clients' certificates that this CA signed, remove it from the "
    "cluster's bundle, and run `kubefront certs renew`";

}  // namespace kubefront::certs
