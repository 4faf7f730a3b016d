#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/upstream/environment.h"
#include "tls/identity.h"

namespace kubefront::server {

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
  std::shared_ptr<const upstream::BackendTls> backend_tls;
  std::optional<tls::Context> serving;                  // not in passthrough
  std::shared_ptr<const tls::ClientVerifier> verifier;  // nor this
};

// Keeps the credentials in step with the pki folder, and warns before they expire.
class CredentialKeeper {
 public:
  enum class Change : uint8_t { kNone, kReplaced, kRefused };

  // Throws Error.
  explicit CredentialKeeper(const config::Config& config);

  // Call about once a second. A set that does not load is reported once, and tried again.
  Change poll(const config::Config& config);
  // The set for a new configuration. Throws Error, and changes nothing.
  std::shared_ptr<const Credentials> prepare(const config::Config& config) const;
  void adopt(std::shared_ptr<const Credentials> credentials);

  const std::shared_ptr<const Credentials>& current() const { return current_; }

 private:
  void warn_of_expiry();

  std::shared_ptr<const Credentials> current_;
  std::string refused_fingerprint_;
  int64_t next_warning_ = 0;
};

}  // namespace kubefront::server
