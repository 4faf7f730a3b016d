#include "certs/authority.h"

#include <fmt/core.h>

#include "certs/key_type.h"
#include "files/error.h"
#include "tls/chain_rules.h"
#include "tls/pem.h"

namespace kubefront::certs {
namespace {

namespace fs = std::filesystem;

using tls::kBackdateSeconds;

constexpr int64_t kAuthoritySeconds = int64_t{3650} * 86400;

tls::KeyPtr read_authority_key(const CaFiles& files) {
  const std::string certificates = files.certificate.read();
  const PemSource& key = files.key.is_present() ? files.key : files.certificate;
  if (!files.has_key()) {
    throw Error(
        fmt::format("{} does not exist: run this on a control-plane node or, if the CA is "
                    "external, use `kubefront certs issue --csr`",
                    files.key.origin));
  }
  return tls::parse_key_pair(certificates, files.certificate.origin, key.read(), key.origin).key;
}

}  // namespace

Authority::Authority(const CaFiles& files)
    : bundle_(files.read_bundle()), key_(read_authority_key(files)) {
  // A CA that was renewed with its key is in the bundle twice.
  const int64_t now = tls::unix_now();
  const auto rank = [&](const X509* certificate) {
    const tls::Window window = tls::window_of(certificate);
    return std::pair(window.contains(now), window.not_after);
  };
  for (const tls::CertificatePtr& candidate : bundle_) {
    if (!tls::matches_key(candidate.get(), key_.get())) continue;
    if (signer_ == nullptr || rank(candidate.get()) > rank(signer_)) signer_ = candidate.get();
  }
  const std::string& file = files.certificate.origin;
  if (signer_ == nullptr || !tls::may_sign_certificates(signer_, true)) {
    throw Error(fmt::format("{} is not a CA certificate; check --kubeadm-pki", file));
  }
  if (const tls::Window window = tls::window_of(signer_); !window.contains(now)) {
    throw Error(fmt::format("{} is valid only from {} to {}; check the clock, or renew the CA",
                            file, tls::format_time(window.not_before),
                            tls::format_time(window.not_after)));
  }
}

tls::KeyPair Authority::sign(const tls::Profile& profile, tls::KeyPtr key,
                             std::chrono::seconds lifetime) const {
  const int64_t now = tls::unix_now();
  return sign_for(profile, std::move(key),
                  {now - kBackdateSeconds,
                   std::min(now + lifetime.count(), tls::window_of(signer_).not_after)});
}

// The apiserver gives a user of this group only what it gives to anonymous requests.
tls::KeyPair Authority::make_witness(tls::KeyPtr key) const {
  return sign_for({.common_name = kWitnessUser, .organization = "system:unauthenticated"},
                  std::move(key), tls::window_of(signer_));
}

tls::KeyPair Authority::sign_for(const tls::Profile& profile, tls::KeyPtr key,
                                 const tls::Window& window) const {
  tls::KeyPair pair;
  pair.chain.push_back(tls::sign_certificate(profile, window, key.get(), signer_, key_.get()));
  // Lets those who trust only the root above an intermediate CA verify it too.
  if (!tls::names_issuer(signer_, signer_)) pair.chain.push_back(tls::share(signer_));
  pair.key = std::move(key);
  return pair;
}

std::vector<fs::path> create_authorities(const fs::path& kubeadm_pki, const std::string& key_type) {
  // Another installer's CAs have other names, and new ones beside them would be taken for the real.
  const CaSource present = find_cas(kubeadm_pki);
  if (present.cluster.certificate.origin != kubeadm_pki / tls::kCaFile ||
      present.front_proxy.certificate.origin != kubeadm_pki / tls::kFrontProxyCaFile) {
    return {};
  }
  FolderUpdate update(kubeadm_pki);
  std::vector<fs::path> created;
  const auto create = [&](const std::string& name, const std::string& common_name) {
    const fs::path certificate_file = kubeadm_pki / (name + ".crt");
    const fs::path key_file = kubeadm_pki / (name + ".key");
    if (tls::is_present(certificate_file)) return;
    if (tls::is_present(key_file)) {
      throw Error(fmt::format("{} is there without {}.crt; restore that, or remove the key",
                              key_file.string(), name));
    }
    const tls::KeyPtr key = generate_key(key_type);
    const int64_t now = tls::unix_now();
    const tls::CertificatePtr certificate = tls::sign_certificate(
        {tls::Role::kAuthority, common_name, {common_name}},
        {now - kBackdateSeconds, now + kAuthoritySeconds}, key.get(), nullptr, nullptr);
    update.add_secret(key_file.filename(), tls::to_pem(key.get()));
    update.add_public(certificate_file.filename(), tls::to_pem(certificate.get()));
    created.push_back(certificate_file);
  };
  create("ca", "kubernetes");
  create("front-proxy-ca", "front-proxy-ca");
  update.commit();
  return created;
}

}  // namespace kubefront::certs
