#include "proxy/cluster/credential_store.h"

#include <algorithm>

#include "files/error.h"
#include "proxy/base/log.h"

namespace kubefront::cluster {

CredentialStore::CredentialStore(net::Loop& loop, const config::Config& config, Listener& listener)
    : config_(config),
      listener_(listener),
      watcher_(loop, config, [this](bool replaced) { on_folder_changed(replaced); }),
      trust_(loop, config, *this) {
  use(std::make_shared<Credentials>(config, watcher_.current()));
}

CredentialsPtr CredentialStore::prepare(const config::Config& next,
                                        const PkiFolderPtr& found) const {
  return std::make_shared<Credentials>(next, watcher_.prepare(next, found), trust_.accepted(),
                                       current_.get());
}

void CredentialStore::commit(CredentialsPtr credentials) {
  watcher_.commit(config_, credentials->folder);
  use(std::move(credentials));
}

void CredentialStore::set_apiservers(const std::vector<files::HostPort>& addresses) {
  watcher_.set_apiservers(addresses);
  trust_.set_apiservers(addresses);
}

void CredentialStore::on_folder_changed(bool replaced) {
  replaced ? rebuild(Change::kFolder) : listener_.on_credentials_changed(Change::kFolderRefused);
}

void CredentialStore::rebuild(Change change) {
  try {
    use(std::make_shared<Credentials>(config_, watcher_.current(), trust_.accepted(),
                                      current_.get()));
    listener_.on_credentials_changed(change);
  } catch (const Error& error) {
    log::error("the TLS settings cannot be changed", {{"cause", error.what()}});
  }
}

void CredentialStore::use(CredentialsPtr credentials) {
  const CredentialsPtr previous = std::exchange(current_, std::move(credentials));
  if (current_->policy != (previous ? previous->policy : tls::Policy::everything())) {
    log::info("changed what clients may use, to follow the apiservers and the `tls` keys",
              {{"accepted", current_->policy.describe()}});
  }
  const tls::Pki& pki = current_->folder->pki;
  if (!pki.witness_problem.empty() && (!previous || previous->folder != current_->folder)) {
    log::warning(
        "the witnesses cannot be used, so a dropped CA may go unnoticed; run kubefront certs renew",
        {{"cause", pki.witness_problem}});
  }
  trust_.use(pki_of(current_->folder));
  log_ca_problems();
}

void CredentialStore::log_ca_problems() {
  const std::vector<trust::CaProblem> before =
      std::exchange(ca_problems_, trust::problems_of(current_->folder->pki, trust_.accepted().cas));
  for (const trust::CaProblem& problem : ca_problems_) {
    if (std::ranges::count(before, problem) > 0) continue;
    (problem.kind == trust::CaProblem::Kind::kDropped ? log::warning : log::error)(
        "our client CAs differ from the apiservers'",
        {{"cause", problem.fact}, {"fix", problem.fix}});
  }
  if (ca_problems_.empty() && !before.empty())
    log::info("our client CAs match the apiservers' again");
}

}  // namespace kubefront::cluster
