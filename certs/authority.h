#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "certs/pki_folder.h"
#include "tls/signing.h"

// The CAs in kubeadm's folder. Everything here throws Error.
namespace kubefront::certs {

class Authority {
 public:
  // Reads NAME.crt and NAME.key. In a bundle, the certificate that matches the key signs.
  Authority(const std::filesystem::path& kubeadm_pki, const std::string& name);

  // The certificate ends no later than the CA does.
  tls::KeyPair sign(const tls::Profile& profile, tls::KeyPtr key,
                    std::chrono::seconds lifetime) const;

  const Certificates& bundle() const { return bundle_; }

 private:
  Certificates bundle_;
  tls::KeyPtr key_;
  X509* signer_ = nullptr;  // in bundle_
};

// The certificates alone, for a CA whose key is elsewhere.
Certificates read_authority_bundle(const std::filesystem::path& kubeadm_pki,
                                   const std::string& name);

// Makes the cluster CA and the front-proxy CA as kubeadm would, but never replaces one. Returns the
// certificate files that it made.
std::vector<std::filesystem::path> create_authorities(const std::filesystem::path& kubeadm_pki,
                                                      const std::string& key_type);

}  // namespace kubefront::certs
