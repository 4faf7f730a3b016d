#pragma once

#include "proxy/base/enum_names.h"
#include "tls/digest.h"
#include "tls/identity.h"

namespace kubefront::tls {

inline std::string_view to_string(Rejection reason) {
  return name_of(reason, "expired", "not_yet_valid", "unknown_authority", "wrong_usage",
                 "invalid_chain", "invalid_subject");
}

}  // namespace kubefront::tls

namespace kubefront::request {

// What is kept of a connection's certificate, trusted or not.
struct PresentedCertificate {
  std::optional<tls::Rejection> rejection_at(int64_t now) const {
    if (fault || window.contains(now)) return fault;
    return now > window.not_after ? tls::Rejection::kExpired : tls::Rejection::kNotYetValid;
  }

  tls::Sha256 sha256;
  std::string subject;
  tls::Window window;                   // of the whole chain, if there is one
  std::optional<tls::Rejection> fault;  // in anything but its dates
  std::optional<tls::Sha256> twin;      // see tls::twin_sha256(); only if it is trusted
};

}  // namespace kubefront::request
