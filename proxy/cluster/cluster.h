#pragma once

#include "proxy/cluster/credential_store.h"
#include "proxy/discovery/backend_discovery.h"
#include "proxy/health/health_monitor.h"

namespace kubefront::cluster {

// One Kubernetes cluster, on the main thread: which apiservers it has, how they are, and the
// certificates that go with it. Each worker has a ClusterView of it. Nothing here is global.
class Cluster final : private CredentialStore::Listener {
 public:
  class Listener {
   public:
    virtual void on_backends_changed(const upstream::BackendSet& backends) = 0;
    virtual void on_credentials_changed(CredentialStore::Change change) = 0;
    virtual bool is_own_address(const net::Address& address) const = 0;

   protected:
    ~Listener() = default;
  };

  // The owner updates `config` in place, between prepare() and commit(). Throws Error.
  Cluster(net::Loop& loop, const config::Config& config, Listener& listener);

  // `credentials` are from credential_store().prepare().
  void commit(CredentialsPtr credentials);

  // Every backend has been found, and checked once.
  bool is_checked() const { return discovered_ && health_.all_checked(); }
  // With those whose names do not resolve, which are down.
  std::vector<health::BackendReport> describe_backends() const;
  // Empty if it can be served.
  std::string not_ready_reason() const;
  const CredentialsPtr& credentials() const { return credentials_.current(); }
  const CredentialStore& credential_store() const { return credentials_; }
  health::HealthMonitor& health() { return health_; }
  const health::HealthMonitor& health() const { return health_; }

 private:
  void on_discovered(const discovery::Found& found);
  void note_unresolved(const std::vector<std::string>& names);
  void on_checked(const upstream::BackendSet& set);
  void on_credentials_changed(CredentialStore::Change change) override;
  void on_cleared(const files::HostPort& apiserver) override { health_.check_again(apiserver); }
  void use_new_credentials();

  const config::Config& config_;
  Listener& listener_;
  upstream::Connector connector_;
  health::HealthMonitor health_;
  CredentialStore credentials_;
  discovery::BackendDiscovery discovery_;
  std::vector<health::BackendReport> unresolved_;
  std::string own_address_;  // a backend that was left out, since it leads to us
  bool discovered_ = false;
};

}  // namespace kubefront::cluster
