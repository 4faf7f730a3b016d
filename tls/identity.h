#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tls/certificate.h"

namespace kubefront::tls {

// Who a client certificate says its holder is, by the apiserver's rules.
struct Identity {
  std::string user;
  std::vector<std::string> groups;
  std::string uid;
  std::string credential_id;  // "X509SHA256=" and the leaf's digest
  uint64_t anchor = 0;        // stands for the CA that vouches for it
  Window window;              // in which the whole chain is valid
};

enum class Rejection : uint8_t {
  kExpired,
  kNotYetValid,
  kUnknownAuthority,
  kWrongUsage,      // it is not for clients
  kInvalidChain,    // a trusted CA signed it, but it breaks another of chain_rules.h
  kInvalidSubject,  // it names no user that a header can carry
  kCount
};

// Safe to share between threads.
class ClientVerifier {
 public:
  explicit ClientVerifier(const std::vector<CertificatePtr>& anchors);

  // `presented` starts with the leaf. A chain that is only out of date still gives an identity:
  // callers compare its window with the clock on every request.
  std::optional<Identity> verify(const std::vector<CertificatePtr>& presented) const;
  // Why verify() gave nothing.
  Rejection explain(const std::vector<CertificatePtr>& presented) const;

  // Whether an Identity's `anchor` is among ours. It costs no signature check.
  bool has_anchor(uint64_t anchor) const;
  bool has_same_anchors(const ClientVerifier& other) const { return ids_ == other.ids_; }

 private:
  std::vector<CertificatePtr> anchors_;
  std::vector<uint64_t> ids_;  // one for each of those
};

}  // namespace kubefront::tls
