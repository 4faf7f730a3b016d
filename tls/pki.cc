#include "tls/pki.h"

#include <fmt/core.h>

#include <algorithm>

#include "files/error.h"
#include "files/text_file.h"
#include "tls/chain.h"
#include "tls/digest.h"
#include "tls/pem.h"
#include "tls/signing.h"
#include "tls/witness.h"

namespace kubefront::tls {
namespace {

namespace fs = std::filesystem;

constexpr int kLoadAttempts = 3;
constexpr int64_t kDay = 86400;

void require_file(const fs::path& folder, const char* name) {
  if (is_present(folder / name)) return;
  std::string fix = "make the folder with `kubefront certs issue`, and copy all of it";
  if (is_present(folder / "server.csr")) {
    fix = "have the .csr files signed, then run `kubefront certs accept`";
  } else if (is_present(folder / "apiserver.crt")) {
    fix = "this is kubeadm's folder; make one for kubefront with `kubefront certs issue`";
  }
  const fs::path missing = is_present(folder) ? folder / name : folder;
  throw Error(fmt::format("{} does not exist: {}", missing.string(), fix));
}

KeyPair load_pair_for(Usage usage, const fs::path& certificate_file, const fs::path& key_file) {
  KeyPair pair = load_key_pair(certificate_file, key_file);
  if (!allows(pair.chain.front().get(), usage)) {
    throw Error(fmt::format("{} lacks the extended key usage {}; have it issued again with that",
                            certificate_file.string(),
                            usage == Usage::kServer ? "serverAuth" : "clientAuth"));
  }
  return pair;
}

// Clients can be served without these, so a fault in them must not keep the cluster down.
void load_optional_files(const fs::path& folder, Pki& pki) {
  try {
    pki.witnesses = load_witnesses(folder);
  } catch (const Error& error) {
    pki.witness_problem = error.what();
  }
  try {
    pki.front_proxy_cas = read_certificates(folder / kFrontProxyCaFile);
  } catch (const Error&) {
    // `check` reports it.
  }
}

Pki load_once(const fs::path& folder, PkiNeed need) {
  Pki pki;
  require_file(folder, kCaFile);
  pki.cluster_cas = read_certificates(folder / kCaFile);
  pki.client_cas = is_present(folder / kClientCaFile) ? read_certificates(folder / kClientCaFile)
                                                      : share(pki.cluster_cas);
  if (need == PkiNeed::kEverything) {
    require_file(folder, kServerCertificateFile);
    require_file(folder, kFrontProxyCertificateFile);
    pki.serving =
        load_pair_for(Usage::kServer, folder / kServerCertificateFile, folder / kServerKeyFile);
    if (!find_chain(pki.serving->chain, pki.cluster_cas, Usage::kServer)) {
      throw Error(fmt::format(
          "{} does not chain to a CA in {}, so clients would refuse it; copy both from one "
          "`kubefront certs issue`, and keep any intermediate CA in {}",
          (folder / kServerCertificateFile).string(), kCaFile, kServerCertificateFile));
    }
    load_optional_files(folder, pki);
  }
  if (need == PkiNeed::kEverything || is_present(folder / kFrontProxyCertificateFile)) {
    pki.front_proxy = load_pair_for(Usage::kClient, folder / kFrontProxyCertificateFile,
                                    folder / kFrontProxyKeyFile);
  }
  return pki;
}

// Of the leaf and the issuers that come with it.
Window window_of(const KeyPair& pair) {
  Window window = tls::window_of(pair.chain.front().get());
  std::vector<CertificatePtr> top;
  top.push_back(share(pair.chain.back().get()));
  if (const auto chain = find_chain(pair.chain, top, Usage::kAny)) window = chain->window;
  return window;
}

Validity bundle_validity(const char* name, const std::vector<CertificatePtr>& bundle) {
  Validity validity{name, INT64_MAX, INT64_MIN, INT64_MAX};
  for (const CertificatePtr& certificate : bundle) {
    const Window window = tls::window_of(certificate.get());
    validity.not_before = std::min(validity.not_before, window.not_before);
    validity.not_after = std::max(validity.not_after, window.not_after);
    validity.soonest_end = std::min(validity.soonest_end, window.not_after);
  }
  validity.began = validity.not_before;
  return validity;
}

bool same_certificates(const std::vector<CertificatePtr>& a, const std::vector<CertificatePtr>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const auto& x, const auto& y) { return X509_cmp(x.get(), y.get()) == 0; });
}

}  // namespace

KeyPair share(const KeyPair& pair) {
  EVP_PKEY_up_ref(pair.key.get());
  return {share(pair.chain), KeyPtr(pair.key.get())};
}

bool is_present(const fs::path& path) {
  std::error_code error;
  return fs::symlink_status(path, error).type() != fs::file_type::not_found;
}

KeyPair parse_key_pair(std::string_view certificate_pem, const std::string& certificate_origin,
                       std::string_view key_pem, const std::string& key_origin) {
  std::vector<CertificatePtr> chain = parse_certificates(certificate_pem, certificate_origin);
  std::vector<KeyPtr> keys = parse_keys(key_pem, key_origin);
  for (auto leaf = chain.begin(); leaf != chain.end(); ++leaf) {
    for (KeyPtr& key : keys) {
      if (!matches_key(leaf->get(), key.get())) continue;
      std::rotate(chain.begin(), leaf, leaf + 1);
      return {std::move(chain), std::move(key)};
    }
  }
  throw Error(fmt::format("the key in {} does not match {}; copy both from the same place",
                          key_origin, certificate_origin));
}

KeyPair load_key_pair(const fs::path& certificate_file, const fs::path& key_file) {
  const std::string certificates = files::read_text(certificate_file);
  if (!is_present(key_file) && holds_key(certificates)) {
    return parse_key_pair(certificates, certificate_file, certificates, certificate_file);
  }
  return parse_key_pair(certificates, certificate_file, files::read_text(key_file), key_file);
}

Pki load_pki(const fs::path& folder, PkiNeed need) {
  // A renewal that runs meanwhile can show us one file from before it and one from after.
  for (int attempt = 1;; ++attempt) {
    const std::string before = pki_fingerprint(folder);
    try {
      return load_once(folder, need);
    } catch (const Error&) {
      if (attempt == kLoadAttempts || pki_fingerprint(folder) == before) throw;
    }
  }
}

std::string pki_fingerprint(const fs::path& folder) {
  std::string contents;
  for (const char* name :
       {kCaFile, kClientCaFile, kServerCertificateFile, kServerKeyFile, kFrontProxyCertificateFile,
        kFrontProxyKeyFile, kFrontProxyCaFile, kWitnessFile}) {
    try {
      contents += is_present(folder / name) ? files::read_bytes(folder / name) : "absent";
    } catch (const std::exception& error) {
      contents += error.what();
    }
    contents += '\0';
  }
  return to_hex(sha256(contents));
}

std::vector<Validity> validities(const Pki& pki) {
  std::vector<Validity> all;
  if (pki.serving) {
    const auto chain = find_chain(pki.serving->chain, pki.cluster_cas, Usage::kServer);
    const Window window = chain ? chain->window : window_of(*pki.serving);
    all.push_back({"server", window.not_before, window.not_after, window.not_after, window.began});
  }
  if (pki.front_proxy) {
    const Window window = window_of(*pki.front_proxy);
    all.push_back({"front-proxy-client", window.not_before, window.not_after, window.not_after,
                   window.began});
  }
  if (!pki.cluster_cas.empty()) all.push_back(bundle_validity("ca", pki.cluster_cas));
  if (!pki.client_cas.empty() && !same_certificates(pki.client_cas, pki.cluster_cas)) {
    all.push_back(bundle_validity("client-ca", pki.client_cas));
  }
  return all;
}

KeyPair make_throwaway_pair() {
  KeyPair pair;
  pair.key = generate_ecdsa_key();
  const int64_t now = unix_now();
  pair.chain.push_back(sign_certificate({Role::kClient, "kubefront:invalid-client-certificate", {}},
                                        {now - kDay, now + 3650 * kDay}, pair.key.get(), nullptr,
                                        nullptr));
  return pair;
}

}  // namespace kubefront::tls
