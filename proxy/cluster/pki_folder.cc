#include "proxy/cluster/pki_folder.h"

#include <fmt/core.h>

#include "tls/certificate.h"

namespace kubefront::cluster {

PkiFolder::PkiFolder(const config::Config& config) : fingerprint(fingerprint_of(config)) {
  if (config.pki.empty()) return;
  const bool terminates = config.mode == config::Mode::kTerminate;
  pki = tls::load_pki(config.pki, terminates ? tls::PkiNeed::kEverything : tls::PkiNeed::kCaOnly);
  validities = tls::validities(pki);
  if (terminates) sni = tls::load_sni_pairs(config.pki);
  for (const tls::SniPair& each : sni) sni_validities.push_back(each.validity());
}

std::string PkiFolder::fingerprint_of(const config::Config& config) {
  return config.pki.empty() ? ""
                            : tls::pki_fingerprint(config.pki) + tls::sni_fingerprint(config.pki);
}

std::string PkiFolder::date_problem(int64_t now) const {
  for (const tls::Validity& validity : validities) {
    if (now > validity.not_after) {
      return fmt::format(
          "the {} certificate expired at {}; `kubefront doctor` says how to replace it",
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
