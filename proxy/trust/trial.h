#pragma once

#include <string>
#include <vector>

#include "proxy/trust/survey.h"

// A new certificate set must log in before it replaces one that works.
namespace kubefront::trust {

// Whether the apiservers could tell the two apart, or we the apiservers.
bool needs_trial(const tls::Pki& current, const tls::Pki& next);

struct TrialLogins {
  files::HostPort apiserver;
  Login current;
  Login next;
};

// Asks all apiservers at once, and blocks.
std::vector<TrialLogins> try_both(const config::Config& config,
                                  const std::shared_ptr<const tls::Pki>& current,
                                  const std::shared_ptr<const tls::Pki>& next,
                                  const std::vector<files::HostPort>& apiservers,
                                  const std::stop_token& stop);

// Why the current set is to stay; empty if it is not.
std::string objection_to_switching(const std::vector<TrialLogins>& logins);

}  // namespace kubefront::trust
