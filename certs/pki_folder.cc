#include "certs/pki_folder.h"

#include <fmt/core.h>

#include <algorithm>

#include "files/error.h"
#include "tls/chain.h"
#include "tls/pem.h"
#include "tls/witness.h"

namespace kubefront::certs {
namespace {

namespace fs = std::filesystem;

// What is broken already need not be kept working.
Certificates readable(const fs::path& file) {
  try {
    return tls::read_certificates(file);
  } catch (const Error&) {
    return {};
  }
}

std::string current_key(const fs::path& certificate_file, const fs::path& key_file) {
  try {
    return tls::to_pem(tls::load_key_pair(certificate_file, key_file).key.get());
  } catch (const Error&) {
    return "";
  }
}

// While the certificate changes, the key file holds both keys; readers pick the one that matches.
void add_pair(FolderUpdate& update, const char* certificate_name, const char* key_name,
              const tls::KeyPair& pair) {
  const std::string key = tls::to_pem(pair.key.get());
  const std::string old_key =
      current_key(update.folder() / certificate_name, update.folder() / key_name);
  const bool key_changes = !old_key.empty() && old_key != key;
  update.add_secret(key_name, key_changes ? old_key + key : key);
  update.add_public(certificate_name, tls::to_pem(pair.chain));
  if (key_changes) update.add_secret(key_name, key);
}

// A client-ca.crt of the operator's that holds the cluster's CA goes through a rotation with it.
// Otherwise it would trust the old CA for good. Its other CAs stay.
Certificates next_client_cas(const fs::path& folder, const CertificateSet& set) {
  if (!set.client_cas.empty()) return tls::share(set.client_cas);
  const Certificates old_cluster_cas = readable(folder / tls::kCaFile);
  const auto was_clusters = [&](const auto& ca) { return is_among(old_cluster_cas, ca); };
  Certificates cas = readable(folder / tls::kClientCaFile);
  if (std::ranges::none_of(cas, was_clusters)) return cas;
  for (const tls::CertificatePtr& ca : set.cluster_cas) {
    if (!was_clusters(ca) && !is_among(cas, ca)) cas.push_back(tls::share(ca.get()));
  }
  const auto stays = [&](const auto& ca) {
    return !was_clusters(ca) || is_among(set.cluster_cas, ca);
  };
  if (std::ranges::any_of(cas, stays)) std::erase_if(cas, std::not_fn(stays));
  return cas;
}

// An old CA's key is gone by the middle of a rotation, so its witness cannot be made again.
std::vector<tls::KeyPair> next_witnesses(const fs::path& folder, const CertificateSet& set,
                                         const Certificates& client_cas) {
  std::vector<tls::KeyPair> old;
  try {
    old = tls::load_witnesses(folder);
  } catch (const Error&) {
    // What is broken already need not be kept.
  }
  std::vector<tls::KeyPair> witnesses;
  for (const tls::CertificatePtr& ca : client_cas) {
    if (tls::witness_of(ca, witnesses) != nullptr) continue;
    const tls::KeyPair* witness = tls::witness_of(ca, set.witnesses);
    if (witness == nullptr) witness = tls::witness_of(ca, old);
    if (witness != nullptr) witnesses.push_back(tls::share(*witness));
  }
  return witnesses;
}

}  // namespace

bool is_among(const Certificates& bundle, const tls::CertificatePtr& ca) {
  return std::ranges::any_of(
      bundle, [&](const tls::CertificatePtr& each) { return X509_cmp(each.get(), ca.get()) == 0; });
}

void write_set(FolderUpdate& update, const CertificateSet& set) {
  const std::string cas = tls::to_pem(set.cluster_cas);
  std::string leaving_cas;
  for (const tls::CertificatePtr& ca : readable(update.folder() / tls::kCaFile)) {
    if (!is_among(set.cluster_cas, ca)) leaving_cas += tls::to_pem(ca.get());
  }
  const Certificates client_cas = next_client_cas(update.folder(), set);
  const std::vector<tls::KeyPair> witnesses =
      next_witnesses(update.folder(), set, client_cas.empty() ? set.cluster_cas : client_cas);
  // First, since without this file the proxy would take ca.crt's word for who a client is.
  if (tls::to_pem(client_cas) != tls::to_pem(readable(update.folder() / tls::kClientCaFile)))
    update.add_public(tls::kClientCaFile, tls::to_pem(client_cas));
  update.add_public(tls::kCaFile, cas + leaving_cas);
  add_pair(update, tls::kServerCertificateFile, tls::kServerKeyFile, set.serving);
  add_pair(update, tls::kFrontProxyCertificateFile, tls::kFrontProxyKeyFile, set.front_proxy);
  if (!set.front_proxy_cas.empty()) {
    update.add_public(tls::kFrontProxyCaFile, tls::to_pem(set.front_proxy_cas));
  }
  if (!leaving_cas.empty()) update.add_public(tls::kCaFile, cas);
  // Last, so that a CA that is leaving has its witness for as long as it is trusted.
  if (!witnesses.empty())
    update.add_secret(tls::kWitnessFile, tls::witnesses_to_pem(witnesses), tls::kServerKeyFile);
  update.commit();
}

CertificateSet read_set(const fs::path& folder) {
  tls::Pki pki = tls::load_pki(folder, tls::PkiNeed::kEverything);
  for (const tls::Validity& validity : tls::validities(pki)) {
    if (validity.window().contains(tls::unix_now())) continue;
    throw Error(fmt::format("{}.crt is valid only from {} to {}; check the clock, or renew it",
                            (folder / validity.name).string(),
                            tls::format_time(validity.not_before),
                            tls::format_time(validity.not_after)));
  }
  if (!pki.serving || !pki.front_proxy) throw Error(folder.string() + " is incomplete");
  return {std::move(pki.cluster_cas),
          read_optional_certificates(folder / tls::kClientCaFile),
          read_optional_certificates(folder / tls::kFrontProxyCaFile),
          std::move(*pki.serving),
          std::move(*pki.front_proxy),
          std::move(pki.witnesses)};
}

bool adds_witness(const CertificateSet& current, const CertificateSet& incoming) {
  return std::ranges::any_of(current.client_cas.empty() ? current.cluster_cas : current.client_cas,
                             [&](const tls::CertificatePtr& ca) {
                               return tls::witness_of(ca, current.witnesses) == nullptr &&
                                      tls::witness_of(ca, incoming.witnesses) != nullptr;
                             });
}

bool holds_set(const fs::path& folder, const CertificateSet& set) {
  CertificateSet current;
  try {
    current = read_set(folder);
  } catch (const Error&) {
    return false;
  }
  const auto keeps = [](const Certificates& old, const Certificates& incoming) {
    return incoming.empty() || tls::to_pem(old) == tls::to_pem(incoming);
  };
  return keeps(current.cluster_cas, set.cluster_cas) && keeps(current.client_cas, set.client_cas) &&
         keeps(current.front_proxy_cas, set.front_proxy_cas) &&
         keeps(current.serving.chain, set.serving.chain) &&
         keeps(current.front_proxy.chain, set.front_proxy.chain) && !adds_witness(current, set);
}

Certificates read_optional_certificates(const fs::path& path) {
  return tls::is_present(path) ? tls::read_certificates(path) : Certificates();
}

void refuse_kubeadm_folder(const fs::path& folder) {
  std::error_code ignored;
  for (const char* name : {"ca.key", "front-proxy-ca.key", "apiserver.crt", "server-ca.crt"}) {
    if (!fs::exists(folder / name, ignored)) continue;
    throw Error(
        fmt::format("{} holds {}, so it is kubeadm's or another installer's; give kubefront a "
                    "folder of its own",
                    folder.string(), name));
  }
}

void refuse_overwriting(const fs::path& folder) {
  std::error_code ignored;
  for (const char* name : {tls::kServerCertificateFile, tls::kServerKeyFile,
                           tls::kFrontProxyCertificateFile, tls::kFrontProxyKeyFile, tls::kCaFile,
                           tls::kFrontProxyCaFile, kServerRequestFile, kFrontProxyRequestFile}) {
    if (!fs::exists(fs::symlink_status(folder / name, ignored))) continue;
    throw Error(
        fmt::format("{} exists; use `kubefront certs renew`, --if-needed to keep a set that fits, "
                    "or --force to replace it",
                    (folder / name).string()));
  }
}

void refuse_other_cluster(const fs::path& folder, const Certificates& cas) {
  const Certificates trusted = readable(folder / tls::kCaFile);
  const auto same_key = [](const tls::CertificatePtr& a, const tls::CertificatePtr& b) {
    return tls::matches_key(a.get(), X509_get0_pubkey(b.get()));
  };
  if (trusted.empty() || std::find_first_of(trusted.begin(), trusted.end(), cas.begin(), cas.end(),
                                            same_key) != trusted.end()) {
    return;
  }
  throw Error(fmt::format(
      "the new CA is not in {}: is it another cluster's? If the cluster's CA was replaced, add "
      "--force",
      (folder / tls::kCaFile).string()));
}

void refuse_losing_names(const fs::path& folder, const CertificateSet& set) {
  const std::vector<std::string> kept = tls::sans_of(set.serving.chain.front().get());
  for (const tls::CertificatePtr& served : readable(folder / tls::kServerCertificateFile)) {
    if (tls::may_sign_certificates(served.get(), false)) continue;
    for (const std::string& san : tls::sans_of(served.get())) {
      if (std::find(kept.begin(), kept.end(), san) != kept.end()) continue;
      throw Error(fmt::format(
          "the new certificate does not name {0}, which {1} serves now; add it with `kubefront "
          "certs renew --san {0}`, or drop it with --force",
          san, folder.string()));
    }
  }
}

}  // namespace kubefront::certs
