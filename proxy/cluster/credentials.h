#pragma once

#include "proxy/upstream/connector.h"
#include "tls/identity.h"

namespace kubefront::cluster {

// The pki folder, ready for use. Immutable, and shared between threads.
struct Credentials {
  // Throws Error.
  explicit Credentials(const config::Config& config);

  // Changes whenever the constructor would give something else.
  static std::string fingerprint_of(const config::Config& config);

  // Names a certificate of ours that is outside its dates; empty if none is.
  std::string date_problem(int64_t now) const;

  std::string fingerprint;
  std::vector<tls::Validity> validities;
  // Apart, since one that lapses fails only the clients of its names, and must not fail /readyz.
  std::vector<tls::Validity> sni_validities;
  std::shared_ptr<const upstream::BackendTls> backend_tls;
  std::shared_ptr<X509> certificate;                    // server.crt; null in passthrough
  std::optional<tls::Context> serving;                  // not in passthrough
  std::shared_ptr<const tls::ClientVerifier> verifier;  // nor this
};
using CredentialsPtr = std::shared_ptr<const Credentials>;

}  // namespace kubefront::cluster
