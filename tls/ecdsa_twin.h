#pragma once

#include <optional>

#include "tls/digest.h"

namespace kubefront::tls {

// If (r, s) is a valid ECDSA signature, so is (r, n - s). So anyone can give a certificate that an
// ECDSA key has signed a second SHA-256, which this returns.
std::optional<Sha256> twin_sha256(const X509* certificate);

}  // namespace kubefront::tls
