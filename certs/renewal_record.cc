#include "certs/renewal_record.h"

#include <algorithm>

#include "certs/authority.h"
#include "certs/instance_name.h"
#include "files/error.h"
#include "tls/base64.h"
#include "tls/chain.h"
#include "tls/pem.h"

namespace kubefront::certs {
namespace {

using nlohmann::json;

constexpr std::string_view kRecord = "renewal record 1";
constexpr std::string_view kRequest = "renewal request 1";

Sealed seal_as(std::string_view purpose, const json& body, EVP_PKEY* key) {
  std::string text = body.dump(1, ' ', false, json::error_handler_t::replace);
  return {text, tls::to_base64(tls::sign_text(purpose, text, key))};
}

bool is_sealed_by(const Sealed& sealed, std::string_view purpose,
                  const tls::CertificatePtr& holder) {
  return tls::is_signature(tls::from_base64(sealed.signature).value_or(""), purpose, sealed.text,
                           X509_get0_pubkey(holder.get()));
}

std::string request_for(const tls::KeyPtr& key) {
  return tls::to_pem(tls::make_request({.common_name = kServerName}, key.get()).get());
}

tls::KeyPtr key_in(const json& pem) {
  tls::KeyPtr key(
      X509_REQ_get_pubkey(tls::parse_request(pem.get<std::string>(), "the request").get()));
  if (!key) throw Error("the request holds no key");
  return key;
}

// Each leaf of this key, with the intermediate CAs above it.
std::vector<tls::KeyPair> pairs_for(const tls::KeyPtr& key, const Certificates& all) {
  std::vector<tls::KeyPair> pairs;
  for (const tls::CertificatePtr& leaf : all) {
    if (!tls::matches_key(leaf.get(), key.get())) continue;
    tls::KeyPair& pair = pairs.emplace_back(tls::KeyPair{{}, tls::share(key)});
    pair.chain.push_back(tls::share(leaf.get()));
    const auto above = std::ranges::find_if(all, [&](const tls::CertificatePtr& ca) {
      return tls::may_sign_certificates(ca.get(), false) && tls::is_signed_by(leaf.get(), ca.get());
    });
    if (above != all.end()) pair.chain.push_back(tls::share(above->get()));
  }
  return pairs;
}

tls::KeyPair valid_pair_for(const tls::KeyPtr& key, const Certificates& all,
                            const Certificates& cas, tls::Usage usage) {
  for (tls::KeyPair& pair : pairs_for(key, all)) {
    const std::optional<tls::Chain> chain = tls::find_chain(pair.chain, cas, usage);
    if (!chain) continue;
    if (chain->window.contains(tls::unix_now())) return std::move(pair);
    throw Error("a new certificate is not valid by this host's clock");
  }
  throw Error("the answer lacks a certificate for our key from the recorded CAs");
}

}  // namespace

bool RenewalRecord::is_replaced(const Instance& instance) const {
  const auto last =
      std::ranges::find(instances.rbegin(), instances.rend(), instance.address, &Instance::address);
  return last != instances.rend() && last->name != instance.name;
}

Sealed RenewalRecord::seal(EVP_PKEY* front_proxy_ca_key) const {
  return seal_as(kRecord, *this, front_proxy_ca_key);
}

RenewalRecord RenewalRecord::open(const Sealed& sealed, const Certificates& front_proxy_cas) {
  if (std::ranges::none_of(front_proxy_cas,
                           [&](const auto& ca) { return is_sealed_by(sealed, kRecord, ca); }))
    throw Error(std::string("no CA of ") + tls::kFrontProxyCaFile +
                " has signed the signers' record");
  return json::parse(sealed.text).get<RenewalRecord>();
}

Sealed RenewalRequest::seal(const tls::KeyPair& front_proxy) const {
  return seal_as(kRequest,
                 {{"time", time},
                  {"host", host},
                  {"address", address},
                  {"revision", revision},
                  {"serving", request_for(keys.serving)},
                  {"front_proxy", request_for(keys.front_proxy)},
                  {"witness", request_for(keys.witness)},
                  {"presented", tls::to_pem(front_proxy.chain)}},
                 front_proxy.key.get());
}

RenewalRequest RenewalRequest::open(const Sealed& sealed) {
  const json body = json::parse(sealed.text);
  Certificates presented =
      tls::parse_certificates(body.at("presented").get<std::string>(), "the request");
  if (!is_sealed_by(sealed, kRequest, presented.front()))
    throw Error("it is not signed by the key of the certificate that it shows");
  return {body.at("time"),
          body.at("host"),
          body.at("address"),
          body.at("revision"),
          {key_in(body.at("serving")), key_in(body.at("front_proxy")), key_in(body.at("witness"))},
          std::move(presented)};
}

std::string answer_of(const CertificateSet& set) {
  std::string pem = tls::to_pem(set.serving.chain) + tls::to_pem(set.front_proxy.chain);
  for (const tls::KeyPair& witness : set.witnesses) pem += tls::to_pem(witness.chain);
  return pem;
}

CertificateSet set_from_answer(const std::string& answer, const Keys& keys,
                               const RenewalRecord::Terms& terms) {
  const Certificates all = tls::parse_certificates(answer, "the answer");
  CertificateSet set;
  set.cluster_cas = tls::parse_certificates(terms.cluster_cas, "the record");
  set.front_proxy_cas = tls::parse_certificates(terms.front_proxy_cas, "the record");
  if (!terms.client_cas.empty())
    set.client_cas = tls::parse_certificates(terms.client_cas, "the record");
  set.serving = valid_pair_for(keys.serving, all, set.cluster_cas, tls::Usage::kServer);
  set.front_proxy = valid_pair_for(keys.front_proxy, all, set.front_proxy_cas, tls::Usage::kClient);
  // The API can have the cluster's CA sign anything, so its certificates must be just as expected.
  const X509* serving = set.serving.chain.front().get();
  const X509* front_proxy = set.front_proxy.chain.front().get();
  if (tls::sans_of(serving) != terms.sans || instance_name_of(front_proxy).empty())
    throw Error("the answer has other names than the record");
  for (tls::KeyPair& witness : pairs_for(keys.witness, all)) {
    if (tls::common_name_of(witness.chain.front().get()) == kWitnessUser)
      set.witnesses.push_back(std::move(witness));
  }
  return set;
}

}  // namespace kubefront::certs
