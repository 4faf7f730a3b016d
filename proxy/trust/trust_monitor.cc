#include "proxy/trust/trust_monitor.h"

#include <algorithm>

#include "proxy/base/log.h"

namespace kubefront::trust {
namespace {

// An apiserver rereads its --client-ca-file while it runs.
constexpr Duration kSurveyInterval = 10s;
// So that a link which keeps breaking neither floods the apiserver nor keeps it out of use.
constexpr Duration kShortestInterval = 2s;
constexpr Duration kMemory = 25s;
constexpr Duration kLongestHold = 1s;

}  // namespace

TrustMonitor::TrustMonitor(net::Loop& loop, const config::Config& config, Listener& listener)
    : loop_(loop),
      config_(config),
      listener_(listener),
      ticker_(loop, Callback::to<&TrustMonitor::tick>(this)) {}

void TrustMonitor::use(std::shared_ptr<const tls::Pki> pki) {
  if (pki == pki_ || !pki->serving) return;
  pki_ = std::move(pki);
  accepted_.cas.lacking.clear();
  for (Apiserver& apiserver : apiservers_) {
    apiserver.cas.lacking.clear();  // the new set may have them
    if (apiserver.run) begin_survey(apiserver);
  }
  ticker_.start(1s);
}

void TrustMonitor::set_apiservers(const std::vector<files::HostPort>& addresses) {
  apiservers_.remove_if(
      [&](const Apiserver& each) { return std::ranges::count(addresses, each.address) == 0; });
  for (const files::HostPort& address : addresses) {
    if (std::ranges::count(apiservers_, address, &Apiserver::address) == 0)
      apiservers_.push_back({address});
  }
}

bool TrustMonitor::note_answer(const files::HostPort& address, uint32_t run) {
  const auto apiserver = std::ranges::find(apiservers_, address, &Apiserver::address);
  if (!pki_ || apiserver == apiservers_.end()) return true;
  const TimePoint now = loop_.now();
  apiserver->heard_at = now;
  if (std::exchange(apiserver->run, run) != run) {
    apiserver->due = apiserver->began_at + kShortestInterval;
    if (now >= apiserver->due) {
      apiserver->held_until = now + kLongestHold;
      begin_survey(*apiserver);
    }
  }
  return now >= apiserver->held_until;
}

void TrustMonitor::tick() {
  ticker_.start(1s);
  for (Apiserver& apiserver : apiservers_) {
    if (apiserver.survey == 0 && loop_.now() >= apiserver.due) begin_survey(apiserver);
  }
  conclude();
}

// It stops any survey that runs, whose findings may be of another process or another set.
void TrustMonitor::begin_survey(Apiserver& apiserver) {
  apiserver.began_at = loop_.now();
  apiserver.due = apiserver.began_at + kSurveyInterval;
  apiserver.survey = 0;
  apiserver.thread = {};
  try {
    apiserver.thread =
        std::jthread([this, id = ++last_survey_, config = config_, pki = pki_,
                      address = apiserver.address, run = apiserver.run,
                      with_tls = apiserver.tls_run != apiserver.run](const std::stop_token& stop) {
          const Survey survey(config, pki, address, stop);
          report(id, [this, cas = survey.client_cas()](Apiserver& asked) {
            if (!cas) return;
            asked.cas = *cas;
            asked.heard_at = asked.cas_as_of = loop_.now();
          });
          report(id, [run, tls = with_tls ? survey.tls_policy() : std::nullopt](Apiserver& asked) {
            asked.survey = 0;
            if (!tls) return;
            asked.tls = tls;
            asked.tls_run = run;
          });
        });
    apiserver.survey = last_survey_;
  } catch (const std::system_error& error) {
    log::error("cannot start a thread to ask what an apiserver accepts", {{"cause", error.what()}});
  }
}

// On the survey's thread. `note` runs on the loop.
void TrustMonitor::report(uint64_t survey, std::function<void(Apiserver&)> note) {
  loop_.post([this, survey, note = std::move(note)] {
    const auto asked = std::ranges::find(apiservers_, survey, &Apiserver::survey);
    if (asked == apiservers_.end()) return;
    note(*asked);
    conclude();
    if (std::exchange(asked->held_until, kLongAgo) != kLongAgo)
      listener_.on_cleared(asked->address);
  });
}

void TrustMonitor::conclude() {
  // Counted back from the newest finding, so that an outage of all of them ages none.
  const auto newest = [this](TimePoint Apiserver::*time) {
    return apiservers_.empty() ? kLongAgo
                               : (*std::ranges::max_element(apiservers_, {}, time)).*time;
  };
  const TimePoint newest_cas = newest(&Apiserver::cas_as_of);
  const TimePoint newest_word = newest(&Apiserver::heard_at);
  std::optional<CaVerdict> cas;
  std::optional<tls::Policy> tls;
  for (const Apiserver& each : apiservers_) {
    if (each.cas_as_of != kLongAgo && each.cas_as_of + kMemory > newest_cas)
      (cas ? *cas : cas.emplace()).merge(each.cas);
    if (each.tls && each.heard_at + kMemory > newest_word)
      tls = tls.value_or(tls::Policy()) | *each.tls;
  }
  Accepted next{cas.value_or(accepted_.cas), tls.value_or(accepted_.tls)};
  if (next == accepted_) return;
  accepted_ = std::move(next);
  listener_.on_accepted_changed();
}

}  // namespace kubefront::trust
