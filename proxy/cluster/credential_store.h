#pragma once

#include <string>
#include <vector>

#include "proxy/cluster/credentials.h"
#include "proxy/cluster/pki_watcher.h"

namespace kubefront::cluster {

// Keeps the credentials in step with the configuration, the pki folder and what the apiservers
// accept, and says so when those disagree.
class CredentialStore final : private trust::TrustMonitor::Listener {
 public:
  enum class Change : uint8_t {
    kFolder,
    kFolderRefused,  // the credentials are as they were
    kApiservers,
  };

  class Listener {
   public:
    virtual void on_credentials_changed(Change change) = 0;
    // may_use() will now say yes for an apiserver that it has held back.
    virtual void on_cleared(const files::HostPort& apiserver) = 0;

   protected:
    ~Listener() = default;
  };

  // The owner updates `config` in place, between prepare() and commit(). Throws Error.
  CredentialStore(net::Loop& loop, const config::Config& config, Listener& listener);

  // `found` is from PkiWatcher::read(). Throws Error, and changes nothing.
  CredentialsPtr prepare(const config::Config& next, const PkiFolderPtr& found) const;
  void commit(CredentialsPtr credentials);

  void set_apiservers(const std::vector<files::HostPort>& addresses);
  // See TrustMonitor::note_answer().
  bool may_use(const files::HostPort& apiserver, uint32_t run) {
    return trust_.note_answer(apiserver, run);
  }

  const CredentialsPtr& current() const { return current_; }
  const std::vector<trust::CaProblem>& ca_problems() const { return ca_problems_; }
  // Why the folder's set is not the one in use; empty if it is.
  const std::string& refusal() const { return watcher_.refusal(); }

 private:
  void on_accepted_changed() override { rebuild(Change::kApiservers); }
  void on_cleared(const files::HostPort& apiserver) override { listener_.on_cleared(apiserver); }
  void on_folder_changed(bool replaced);
  void rebuild(Change change);
  void use(CredentialsPtr credentials);
  void log_ca_problems();

  const config::Config& config_;
  Listener& listener_;
  PkiWatcher watcher_;
  trust::TrustMonitor trust_;
  CredentialsPtr current_;
  std::vector<trust::CaProblem> ca_problems_;
};

}  // namespace kubefront::cluster
