#include "certs/external_ca.h"

#include <fmt/core.h>

#include <algorithm>

#include "files/error.h"
#include "files/strings.h"
#include "tls/chain.h"
#include "tls/pem.h"
#include "tls/signing.h"

namespace kubefront::certs {
namespace {

namespace fs = std::filesystem;

// What differs between the two certificates.
struct Slot {
  tls::Role role;
  tls::Usage usage;
  const char* usage_name;
  const char* key_file;
  const char* request_file;
  CaFiles CaSource::*ca;
};

constexpr Slot kServer{tls::Role::kServer,  tls::Usage::kServer, "serverAuth",
                       tls::kServerKeyFile, kServerRequestFile,  &CaSource::cluster};
constexpr Slot kFrontProxy{tls::Role::kClient,      tls::Usage::kClient,    "clientAuth",
                           tls::kFrontProxyKeyFile, kFrontProxyRequestFile, &CaSource::front_proxy};

void add_requests(FolderUpdate& update, const Order& order, EVP_PKEY* server_key,
                  EVP_PKEY* client_key) {
  const auto server = tls::make_request({tls::Role::kServer, kServerName, order.sans}, server_key);
  const auto client =
      tls::make_request({tls::Role::kClient, order.front_proxy_name, {}}, client_key);
  update.add_public(kServerRequestFile, tls::to_pem(server.get()));
  update.add_public(kFrontProxyRequestFile, tls::to_pem(client.get()));
}

// Many CAs, `openssl x509 -req` among them, drop a request's SANs unless told to keep them.
void require_requested_names(const X509* leaf, const fs::path& file, const fs::path& request_file,
                             tls::Role role) {
  tls::Profile wanted{role, tls::common_name_of(leaf), {}};
  if (tls::is_present(request_file)) {
    wanted = tls::profile_of(tls::read_request(request_file).get(), role);
  }
  if (role == tls::Role::kClient) {
    if (tls::common_name_of(leaf) == wanted.common_name) return;
    throw Error(fmt::format("{} has the common name {}; ask the CA to keep the request's {}",
                            file.string(), files::quote(tls::common_name_of(leaf)),
                            files::quote(wanted.common_name)));
  }
  const std::vector<std::string> sans = tls::sans_of(leaf);
  std::string missing;
  for (const std::string& san : wanted.sans) {
    if (std::find(sans.begin(), sans.end(), san) == sans.end()) missing += " " + san;
  }
  if (missing.empty() && !sans.empty()) return;
  throw Error(
      fmt::format("{} lacks the SANs{}; ask the CA to copy the request's extensions (with "
                  "openssl: -copy_extensions copy)",
                  file.string(), missing));
}

tls::KeyPair accept_one(const Slot& slot, const fs::path& folder, const fs::path& file,
                        const SignedFiles& files, const Certificates& cas) {
  tls::KeyPair pair = tls::load_key_pair(file, folder / slot.key_file);
  const X509* leaf = pair.chain.front().get();
  if (!tls::allows(leaf, slot.usage)) {
    throw Error(fmt::format("{} lacks the extended key usage {}; have it signed again with that",
                            file.string(), slot.usage_name));
  }
  require_requested_names(leaf, file, folder / slot.request_file, slot.role);
  for (const fs::path& chain_file : files.chains) {
    for (auto& ca : tls::read_certificates(chain_file)) pair.chain.push_back(std::move(ca));
  }
  const auto chain = tls::find_chain(pair.chain, cas, slot.usage);
  if (!chain) {
    throw Error(
        fmt::format("{} does not chain to {}: its issuer is {}; if that is an intermediate CA, add "
                    "--chain FILE",
                    file.string(), (files.cas.*slot.ca).certificate.origin,
                    files::quote(tls::issuer_of(leaf))));
  }
  if (!chain->window.contains(tls::unix_now())) {
    throw Error(fmt::format("{} is valid only from {} to {}; check the clock", file.string(),
                            tls::format_time(chain->window.not_before),
                            tls::format_time(chain->window.not_after)));
  }
  Certificates ordered;
  for (X509* link : chain->path) ordered.push_back(tls::share(link));
  if (ordered.size() > 1) ordered.pop_back();  // peers have the anchor
  return {std::move(ordered), std::move(pair.key)};
}

}  // namespace

void request_new_set(FolderUpdate& update, const Order& order, const CaSource& cas) {
  if (tls::is_present(update.folder() / tls::kServerCertificateFile)) {
    throw Error(fmt::format(
        "new keys would break the certificates in {} until the new ones are signed; use "
        "`kubefront certs renew --csr`, or a new folder",
        update.folder().string()));
  }
  if (cas.client) update.add_public(tls::kClientCaFile, tls::to_pem(cas.read_client_cas()));
  update.add_public(tls::kCaFile, tls::to_pem(cas.read_cluster_cas()));
  update.add_public(tls::kFrontProxyCaFile, tls::to_pem(cas.front_proxy.read_bundle()));
  const tls::KeyPtr server_key = generate_key(order.key_type);
  const tls::KeyPtr client_key = generate_key(order.key_type);
  update.add_secret(tls::kServerKeyFile, tls::to_pem(server_key.get()));
  update.add_secret(tls::kFrontProxyKeyFile, tls::to_pem(client_key.get()));
  add_requests(update, order, server_key.get(), client_key.get());
  update.commit();
}

void request_renewal(FolderUpdate& update, const Order& order) {
  const fs::path& folder = update.folder();
  const tls::KeyPair server =
      tls::load_key_pair(folder / tls::kServerCertificateFile, folder / tls::kServerKeyFile);
  const tls::KeyPair client = tls::load_key_pair(folder / tls::kFrontProxyCertificateFile,
                                                 folder / tls::kFrontProxyKeyFile);
  add_requests(update, order, server.key.get(), client.key.get());
  update.commit();
}

CertificateSet accept_signed(FolderUpdate& update, const SignedFiles& files) {
  const fs::path& folder = update.folder();
  CertificateSet set;
  set.cluster_cas = files.cas.read_cluster_cas();
  set.client_cas = files.cas.read_client_cas();
  set.front_proxy_cas = files.cas.front_proxy.read_bundle();
  set.serving = accept_one(kServer, folder, files.server, files, set.cluster_cas);
  set.front_proxy = accept_one(kFrontProxy, folder, files.front_proxy, files, set.front_proxy_cas);
  write_set(update, set);
  std::error_code ignored;
  for (const Slot& slot : {kServer, kFrontProxy}) fs::remove(folder / slot.request_file, ignored);
  return set;
}

}  // namespace kubefront::certs
