#pragma once

#include <memory>
#include <optional>

#include "proxy/upstream/connector.h"
#include "tls/context.h"
#include "tls/identity.h"
#include "tls/policy.h"

namespace kubefront::route {

// What a worker needs for TLS with clients and backends. Immutable, and shared between threads.
struct Keyring {
  std::shared_ptr<const upstream::BackendTls> backend_tls;

  // Passthrough mode has none of these.
  std::optional<tls::Context> serving;
  tls::Policy policy = tls::Policy::everything();  // of `serving`
  TimePoint policy_since = Clock::now();
  std::shared_ptr<const tls::ClientVerifier> verifier;
  std::shared_ptr<const tls::Pki> pki;  // by which a peer is known
};

using KeyringPtr = std::shared_ptr<const Keyring>;

}  // namespace kubefront::route
