#include "proxy/cluster/credentials.h"

#include <fmt/format.h>

namespace kubefront::cluster {

Credentials::Credentials(const config::Config& config) : fingerprint(fingerprint_of(config)) {
  const bool terminates = config.mode == config::Mode::kTerminate;
  const tls::Pki pki = config.pki.empty()
                           ? tls::Pki{}
                           : tls::load_pki(config.pki, terminates ? tls::PkiNeed::kEverything
                                                                  : tls::PkiNeed::kCaOnly);
  if (!config.pki.empty()) validities = tls::validities(pki);
  backend_tls = std::make_shared<upstream::BackendTls>(pki, config.backend_server_name);
  if (!terminates) return;
  std::vector<tls::SniPair> by_name = tls::load_sni_pairs(config.pki);
  for (const tls::SniPair& each : by_name) sni_validities.push_back(each.validity());
  serving =
      tls::Context::server(*pki.serving, config.limits.certificate_chain_bytes, std::move(by_name));
  certificate = tls::share(pki.serving->chain.front().get());
  verifier = std::make_shared<tls::ClientVerifier>(pki.client_cas);
}

std::string Credentials::fingerprint_of(const config::Config& config) {
  return fmt::format("{} {} {}", config.backend_server_name, config.limits.certificate_chain_bytes,
                     config.pki.empty()
                         ? ""
                         : tls::pki_fingerprint(config.pki) + tls::sni_fingerprint(config.pki));
}

std::string Credentials::date_problem(int64_t now) const {
  for (const tls::Validity& validity : validities) {
    if (now > validity.not_after) {
      return fmt::format("the {} certificate expired at {}; run kubefront certs renew",
                         validity.name, tls::format_time(validity.not_after));
    }
    if (now < validity.not_before) {
      return fmt::format("the {} certificate is not valid before {}; check this host's clock",
                         validity.name, tls::format_time(validity.not_before));
    }
  }
  return "";
}

}  // namespace kubefront::cluster
