#include "proxy/cluster/credential_store.h"

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/base/sleep.h"

namespace kubefront::cluster {
namespace {

constexpr int64_t kHour = 3600;
constexpr int64_t kWarnBefore = kHour * 24 * 30;

// `current` itself if nothing has changed. Throws Error.
CredentialsPtr load(const config::Config& config, const CredentialsPtr& current) {
  if (Credentials::fingerprint_of(config) == current->fingerprint) return current;
  auto next = std::make_shared<Credentials>(config);
  const int64_t now = tls::unix_now();
  if (const std::string problem = next->date_problem(now);
      !problem.empty() && current->date_problem(now).empty()) {
    throw Error(problem);
  }
  return next;
}

}  // namespace

CredentialStore::CredentialStore(net::Loop& loop, const config::Config& config, Listener listener)
    : loop_(loop), listener_(std::move(listener)) {
  commit(config, std::make_shared<Credentials>(config));
  reader_ = std::jthread([this](const std::stop_token& stop) {
    while (sleep_for(1s, stop)) {
      std::unique_lock lock(mutex_);
      const std::shared_ptr<const State> state = state_;
      lock.unlock();
      read_folder(state);
    }
  });
}

CredentialsPtr CredentialStore::prepare(const config::Config& config) const {
  return load(config, current());
}

void CredentialStore::commit(const config::Config& config, CredentialsPtr credentials) {
  if (!state_ || credentials != current()) {
    refused_fingerprint_.clear();
    next_warning_ = 0;
  }
  auto next = std::make_shared<const State>(State{config, std::move(credentials)});
  {
    const std::lock_guard lock(mutex_);
    state_ = std::move(next);
  }
  warn_of_expiry();
}

// On the reader's thread. Its finding counts only if no reload has come in between.
void CredentialStore::read_folder(const std::shared_ptr<const State>& state) {
  try {
    loop_.post([this, state, next = load(state->config, state->credentials)] {
      if (state != state_ || next == current()) return warn_of_expiry();
      log::info("certificates reloaded", {{"pki", state->config.pki.native()}});
      commit(state->config, next);
      listener_(true);
    });
  } catch (const Error& error) {
    loop_.post([this, state, cause = std::string(error.what()),
                fingerprint = Credentials::fingerprint_of(state->config)] {
      if (state == state_) refuse(fingerprint, cause);
    });
  }
}

void CredentialStore::refuse(const std::string& fingerprint, const std::string& cause) {
  warn_of_expiry();
  if (std::exchange(refused_fingerprint_, fingerprint) == fingerprint) return;
  log::warning("the new certificates cannot be used, so the old set stays", {{"cause", cause}});
  listener_(false);
}

void CredentialStore::warn_of_expiry() {
  const int64_t now = tls::unix_now();
  if (now < next_warning_) return;
  next_warning_ = now + kHour;
  for (const tls::Validity& validity : current()->validities) {
    const std::string time = tls::format_time(validity.soonest_end);
    if (now > validity.not_after) {
      log::error("a certificate has expired; run kubefront certs renew",
                 {{"certificate", validity.name}, {"expired", time}});
    } else if (validity.soonest_end - now < kWarnBefore) {
      log::warning(
          validity.soonest_end == validity.not_after
              ? "a certificate expires soon; run kubefront certs renew"
              : "one CA of a bundle ends, and with it all that it signed; finish the rotation",
          {{"certificate", validity.name}, {"expires", time}});
      next_warning_ = std::min(next_warning_, validity.not_after + 1);
    }
  }
  for (const tls::Validity& validity : current()->sni_validities) {
    if (validity.not_after - now >= tls::kSniWarnBefore) continue;
    log::warning(
        "a certificate for SNI has expired, or soon will; replace it",
        {{"certificate", validity.name}, {"expires", tls::format_time(validity.not_after)}});
  }
}

}  // namespace kubefront::cluster
