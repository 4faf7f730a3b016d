#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "certs/ca_source.h"
#include "tls/signing.h"

// The cluster's CAs. Everything here throws Error.
namespace kubefront::certs {

inline constexpr const char* kWitnessUser = "kubefront:witness";

class Authority {
 public:
  // In a bundle, the certificate that matches the key signs.
  explicit Authority(const CaFiles& files);

  // The certificate ends no later than the CA does.
  tls::KeyPair sign(const tls::Profile& profile, tls::KeyPtr key,
                    std::chrono::seconds lifetime) const;

  // See tls/witness.h. It has this CA's own dates, since the key may be gone when it would expire.
  tls::KeyPair make_witness(tls::KeyPtr key = tls::generate_ecdsa_key()) const;

  const Certificates& bundle() const { return bundle_; }
  X509* certificate() const { return signer_; }
  EVP_PKEY* key() const { return key_.get(); }

 private:
  tls::KeyPair sign_for(const tls::Profile& profile, tls::KeyPtr key,
                        const tls::Window& window) const;

  Certificates bundle_;
  tls::KeyPtr key_;
  X509* signer_ = nullptr;  // in bundle_
};

// Makes the cluster CA and the front-proxy CA as kubeadm would, but never replaces one. Returns the
// certificate files that it made.
std::vector<std::filesystem::path> create_authorities(const std::filesystem::path& kubeadm_pki,
                                                      const std::string& key_type);

}  // namespace kubefront::certs
