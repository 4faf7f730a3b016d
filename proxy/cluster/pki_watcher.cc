#include "proxy/cluster/pki_watcher.h"

#include <algorithm>
#include <utility>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/base/sleep.h"
#include "proxy/cluster/credentials.h"
#include "proxy/trust/trial.h"

namespace kubefront::cluster {
namespace {

constexpr int64_t kHour = 3600;

bool must_log_in_first(const PkiFolder& current, const PkiFolder& next) {
  return current.date_problem(tls::unix_now()).empty() && trust::needs_trial(current.pki, next.pki);
}

}  // namespace

PkiWatcher::PkiWatcher(net::Loop& loop, const config::Config& config, Listener listener)
    : loop_(loop), listener_(std::move(listener)) {
  publish({config, std::make_shared<PkiFolder>(config)});
  warn_of_expiry();
  reader_ = std::jthread([this](const std::stop_token& stop) {
    // An apiserver logs each login that it refuses, so a trial is repeated less often.
    for (bool on_trial = false; sleep_for(on_trial ? 3s : 1s, stop);) {
      std::unique_lock lock(mutex_);
      const StatePtr state = state_;
      lock.unlock();
      on_trial = read_folder(state, stop);
    }
  });
}

PkiFolderPtr PkiWatcher::read(const config::Config& config, const PkiFolder& current) {
  if (PkiFolder::fingerprint_of(config) == current.fingerprint) return nullptr;
  auto next = std::make_shared<PkiFolder>(config);
  const int64_t now = tls::unix_now();
  if (const std::string problem = next->date_problem(now);
      !problem.empty() && current.date_problem(now).empty()) {
    throw Error(problem);
  }
  const Credentials usable(config, next);  // OpenSSL may find a key too weak
  return next;
}

// With other backends, the present set may be for another cluster altogether.
PkiFolderPtr PkiWatcher::prepare(const config::Config& next, const PkiFolderPtr& found) const {
  const bool keeps_a_backend =
      std::ranges::find_first_of(next.backends, state_->config.backends) != next.backends.end();
  return !found || (keeps_a_backend && must_log_in_first(*current(), *found)) ? current() : found;
}

void PkiWatcher::commit(const config::Config& config, PkiFolderPtr folder) {
  if (folder != current()) next_warning_ = 0;
  publish({config, std::move(folder), state_->apiservers});
  warn_of_expiry();
}

void PkiWatcher::set_apiservers(std::vector<files::HostPort> addresses) {
  if (addresses != state_->apiservers) publish({state_->config, current(), std::move(addresses)});
}

void PkiWatcher::publish(State state) {
  auto next = std::make_shared<const State>(std::move(state));
  const std::lock_guard lock(mutex_);
  state_ = std::move(next);
}

// On the reader's thread. Its finding counts only if no reload has come in between. Returns whether
// a set has failed its trial.
bool PkiWatcher::read_folder(const StatePtr& state, const std::stop_token& stop) {
  PkiFolderPtr next;
  std::string cause;
  try {
    next = read(state->config, *state->folder);
    if (!next) next = state->folder;
    if (next != state->folder && must_log_in_first(*state->folder, *next)) {
      cause = trust::objection_to_switching(trust::try_both(state->config, pki_of(state->folder),
                                                            pki_of(next), state->apiservers, stop));
    }
  } catch (const Error& error) {
    cause = error.what();
  }
  loop_.post([this, state, next, cause,
              fingerprint = next ? next->fingerprint : PkiFolder::fingerprint_of(state->config)] {
    if (state == state_) cause.empty() ? take(next) : refuse(fingerprint, cause);
    warn_of_expiry();
  });
  return next && !cause.empty();
}

void PkiWatcher::take(const PkiFolderPtr& folder) {
  refused_fingerprint_.clear();
  refusal_.clear();
  if (folder == current()) return;
  log::info("certificates reloaded", {{"pki", state_->config.pki.native()}});
  commit(state_->config, folder);
  listener_(true);
}

void PkiWatcher::refuse(const std::string& fingerprint, const std::string& cause) {
  refusal_ = cause;
  if (std::exchange(refused_fingerprint_, fingerprint) == fingerprint) return;
  log::warning("the new certificates cannot be used, so the old set stays", {{"cause", cause}});
  listener_(false);
}

void PkiWatcher::warn_of_expiry() {
  const int64_t now = tls::unix_now();
  if (now < next_warning_) return;
  next_warning_ = now + kHour;
  for (const tls::Validity& validity : current()->validities) {
    const std::string time = tls::format_time(validity.soonest_end);
    if (now > validity.not_after) {
      log::error("a certificate has expired; run kubefront doctor",
                 {{"certificate", validity.name}, {"expired", time}});
    } else if (validity.is_near_end(now)) {
      log::warning(
          validity.soonest_end == validity.not_after
              ? "a certificate expires soon; run kubefront doctor"
              : "one CA of a bundle ends, and with it all that it signed; finish the rotation",
          {{"certificate", validity.name}, {"expires", time}});
      next_warning_ = std::min(next_warning_, validity.not_after + 1);
    }
  }
  for (const tls::Validity& validity : current()->sni_validities) {
    if (!validity.is_near_end(now, tls::kSniWarnBefore)) continue;
    log::warning(
        "a certificate for SNI has expired, or soon will; replace it",
        {{"certificate", validity.name}, {"expires", tls::format_time(validity.not_after)}});
  }
}

}  // namespace kubefront::cluster
