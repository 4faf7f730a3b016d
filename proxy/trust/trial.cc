#include "proxy/trust/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "tls/pem.h"

namespace kubefront::trust {

bool needs_trial(const tls::Pki& current, const tls::Pki& next) {
  return current.serving && current.front_proxy && next.front_proxy &&
         (tls::to_pem(current.front_proxy->chain) != tls::to_pem(next.front_proxy->chain) ||
          tls::to_pem(current.cluster_cas) != tls::to_pem(next.cluster_cas));
}

std::vector<TrialLogins> try_both(const config::Config& config,
                                  const std::shared_ptr<const tls::Pki>& current,
                                  const std::shared_ptr<const tls::Pki>& next,
                                  const std::vector<files::HostPort>& apiservers,
                                  const std::stop_token& stop) {
  std::vector<std::future<TrialLogins>> running;
  running.reserve(apiservers.size());
  for (const files::HostPort& apiserver : apiservers) {
    running.push_back(std::async([&] {
      TrialLogins logins{apiserver, Login::kUnknown,
                         Survey(config, next, apiserver, stop).log_in()};
      if (logins.next == Login::kRefused)
        logins.current = Survey(config, current, apiserver, stop).log_in();
      return logins;
    }));
  }
  std::vector<TrialLogins> all;
  all.reserve(running.size());
  for (std::future<TrialLogins>& each : running) all.push_back(each.get());
  return all;
}

// An apiserver that refuses both sets loses nothing by the switch.
std::string objection_to_switching(const std::vector<TrialLogins>& logins) {
  for (const TrialLogins& each : logins) {
    if (each.next != Login::kRefused || each.current == Login::kRefused) continue;
    return fmt::format(
        "they do not log in to {}: it refuses their front-proxy certificate, or their ca.crt does "
        "not vouch for it. `kubefront doctor` says more",
        each.apiserver.to_string());
  }
  const bool any_accepts = std::ranges::count(logins, Login::kAccepted, &TrialLogins::next) > 0;
  const bool none_works =
      !logins.empty() && std::ranges::all_of(logins, [](const TrialLogins& each) {
        return each.current == Login::kRefused;
      });
  return any_accepts || none_works ? "" : "they have not logged in yet, since no apiserver answers";
}

}  // namespace kubefront::trust
