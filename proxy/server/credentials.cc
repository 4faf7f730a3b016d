#include "proxy/server/credentials.h"

#include <fmt/format.h>

#include "files/error.h"
#include "proxy/base/log.h"
#include "tls/certificate.h"

namespace kubefront::server {
namespace {

constexpr int64_t kHour = 3600;
constexpr int64_t kWarnBefore = kHour * 24 * 30;

}  // namespace

Credentials::Credentials(const config::Config& config) : fingerprint(fingerprint_of(config)) {
  const bool terminates = config.mode == config::Mode::kTerminate;
  const tls::Pki pki = config.pki.empty()
                           ? tls::Pki{}
                           : tls::load_pki(config.pki, terminates ? tls::PkiNeed::kEverything
                                                                  : tls::PkiNeed::kCaOnly);
  if (!config.pki.empty()) validities = tls::validities(pki);
  backend_tls = std::make_shared<upstream::BackendTls>(pki, config.backend_server_name);
  if (!terminates) return;
  serving = tls::Context::server(*pki.serving, config.limits.certificate_chain_bytes);
  verifier = std::make_shared<tls::ClientVerifier>(pki.client_cas);
}

std::string Credentials::fingerprint_of(const config::Config& config) {
  return fmt::format("{} {} {}", config.backend_server_name, config.limits.certificate_chain_bytes,
                     config.pki.empty() ? "" : tls::pki_fingerprint(config.pki));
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

CredentialKeeper::CredentialKeeper(const config::Config& config) {
  adopt(std::make_shared<Credentials>(config));
}

std::shared_ptr<const Credentials> CredentialKeeper::prepare(const config::Config& config) const {
  if (Credentials::fingerprint_of(config) == current_->fingerprint) return current_;
  auto next = std::make_shared<Credentials>(config);
  const int64_t now = tls::unix_now();
  if (const std::string problem = next->date_problem(now);
      !problem.empty() && current_->date_problem(now).empty()) {
    throw Error(problem);
  }
  return next;
}

void CredentialKeeper::adopt(std::shared_ptr<const Credentials> credentials) {
  if (credentials == current_) return;
  current_ = std::move(credentials);
  refused_fingerprint_.clear();
  next_warning_ = 0;
  warn_of_expiry();
}

CredentialKeeper::Change CredentialKeeper::poll(const config::Config& config) {
  warn_of_expiry();
  try {
    std::shared_ptr<const Credentials> next = prepare(config);
    if (next == current_) return Change::kNone;
    log::info("certificates reloaded", {{"pki", config.pki.native()}});
    adopt(std::move(next));
    return Change::kReplaced;
  } catch (const Error& error) {
    const std::string fingerprint = Credentials::fingerprint_of(config);
    if (std::exchange(refused_fingerprint_, fingerprint) == fingerprint) return Change::kNone;
    log::warning("the new certificates cannot be used, so the old set stays",
                 {{"cause", error.what()}});
    return Change::kRefused;
  }
}

void CredentialKeeper::warn_of_expiry() {
  const int64_t now = tls::unix_now();
  if (now < next_warning_) return;
  next_warning_ = now + kHour;
  for (const tls::Validity& validity : current_->validities) {
    const std::string time = tls::format_time(validity.not_after);
    if (now > validity.not_after) {
      log::error("a certificate has expired; run kubefront certs renew",
                 {{"certificate", validity.name}, {"expired", time}});
    } else if (validity.not_after - now < kWarnBefore) {
      log::warning("a certificate expires soon; run kubefront certs renew",
                   {{"certificate", validity.name}, {"expires", time}});
      next_warning_ = std::min(next_warning_, validity.not_after + 1);
    }
  }
}

}  // namespace kubefront::server
