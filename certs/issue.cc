#include "certs/issue.h"

#include <fmt/core.h>

#include <algorithm>

#include "certs/authority.h"
#include "files/error.h"
#include "files/strings.h"
#include "files/values.h"
#include "tls/chain.h"
#include "tls/pem.h"

namespace kubefront::certs {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxCommonNameBytes = 64;

tls::CertificatePtr read_leaf(const fs::path& file) {
  if (!tls::is_present(file)) {
    throw Error(
        fmt::format("{} does not exist: there is nothing to renew; check --pki, or use "
                    "`kubefront certs issue`",
                    file.string()));
  }
  Certificates chain = tls::read_certificates(file);
  const auto leaf = std::find_if(chain.begin(), chain.end(), [](const auto& certificate) {
    return !tls::may_sign_certificates(certificate.get(), false);
  });
  return std::move(leaf != chain.end() ? *leaf : chain.front());
}

void require_chain(const tls::KeyPair& pair, const Certificates& cas, tls::Usage usage,
                   const fs::path& ca_file) {
  if (tls::find_chain(pair.chain, cas, usage)) return;
  throw Error(fmt::format(
      "Kubernetes would refuse this certificate from {}: check that CA's name constraints, "
      "extended key usage and key size",
      ca_file.string()));
}

// The same names and key type, from a CA that is still in use.
bool is_equivalent(const tls::KeyPair& old, const tls::KeyPair& renewed, const Certificates& cas) {
  const X509* a = old.chain.front().get();
  const X509* b = renewed.chain.front().get();
  const auto old_chain = tls::find_chain(old.chain, cas, tls::Usage::kAny);
  const auto new_chain = tls::find_chain(renewed.chain, cas, tls::Usage::kAny);
  return tls::sans_of(a) == tls::sans_of(b) && tls::common_name_of(a) == tls::common_name_of(b) &&
         key_type_of(a) == key_type_of(b) && old_chain && new_chain &&
         old_chain->path.back() == new_chain->path.back();
}

}  // namespace

CertificateSet issue_set(const Order& order, const CaSource& cas) {
  return issue_set(
      order, cas,
      {generate_key(order.key_type), generate_key(order.key_type), tls::generate_ecdsa_key()});
}

CertificateSet issue_set(const Order& order, const CaSource& cas, const Keys& keys) {
  const Authority cluster(cas.cluster);
  const Authority front_proxy(cas.front_proxy);
  CertificateSet set;
  set.cluster_cas = cas.read_cluster_cas();
  set.client_cas = cas.read_client_cas();
  set.front_proxy_cas = tls::share(front_proxy.bundle());
  set.serving = cluster.sign({tls::Role::kServer, kServerName, order.sans},
                             tls::share(keys.serving), order.lifetime);
  set.front_proxy = front_proxy.sign({tls::Role::kClient, order.front_proxy_name, {}, order.label},
                                     tls::share(keys.front_proxy), order.lifetime);
  set.witnesses.push_back(cluster.make_witness(tls::share(keys.witness)));
  try {
    if (cas.client && cas.client->has_key())
      set.witnesses.push_back(Authority(*cas.client).make_witness(tls::share(keys.witness)));
  } catch (const Error&) {
    // A set works without that witness, and `doctor` says that it is missing.
  }
  require_chain(set.serving, set.cluster_cas, tls::Usage::kServer, cas.cluster.certificate.origin);
  require_chain(set.front_proxy, set.front_proxy_cas, tls::Usage::kClient,
                cas.front_proxy.certificate.origin);
  return set;
}

Order order_of(const fs::path& folder) {
  const tls::CertificatePtr server = read_leaf(folder / tls::kServerCertificateFile);
  const tls::CertificatePtr client = read_leaf(folder / tls::kFrontProxyCertificateFile);
  return {tls::sans_of(server.get()), tls::common_name_of(client.get()), key_type_of(server.get())};
}

bool is_due(const fs::path& folder, const CertificateSet& renewed, std::chrono::seconds time) {
  CertificateSet old;
  try {
    old = read_set(folder);
  } catch (const Error&) {
    return true;
  }
  const auto expires = [&](const tls::KeyPair& pair) {
    return tls::window_of(pair.chain.front().get()).not_after <= tls::unix_now() + time.count();
  };
  return expires(old.serving) || expires(old.front_proxy) || adds_witness(old, renewed) ||
         tls::to_pem(old.cluster_cas) != tls::to_pem(renewed.cluster_cas) ||
         (!renewed.client_cas.empty() &&
          tls::to_pem(old.client_cas) != tls::to_pem(renewed.client_cas)) ||
         !is_equivalent(old.serving, renewed.serving, renewed.cluster_cas) ||
         !is_equivalent(old.front_proxy, renewed.front_proxy, renewed.front_proxy_cas);
}

std::string parse_front_proxy_name(const std::string& text) {
  // It goes into a comma-separated flag, which people paste into shells and manifests.
  constexpr const char* kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789-_.:@/";
  if (text.size() > kMaxCommonNameBytes ||
      files::lower_case(text).find_first_not_of(kAllowed) != text.npos) {
    throw Error(fmt::format("{} cannot be used: take up to {} ASCII letters, digits and -_.:@/",
                            files::quote(text), kMaxCommonNameBytes));
  }
  return text;
}

std::chrono::seconds parse_lifetime(const std::string& text) {
  const auto lifetime = std::chrono::floor<std::chrono::seconds>(files::parse_duration(text));
  if (lifetime.count() <= 0) throw Error("must be at least a second, as in 90d or 8760h");
  return lifetime;
}

}  // namespace kubefront::certs
