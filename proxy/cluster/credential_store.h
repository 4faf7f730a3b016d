#pragma once

#include <mutex>
#include <thread>

#include "proxy/cluster/credentials.h"

namespace kubefront::cluster {

// Keeps the credentials in step with the pki folder, and warns before they expire. A thread of its
// own reads the folder each second, so that a slow disk delays no connection and no health check.
class CredentialStore {
 public:
  // Called on the loop when the folder has changed. A set that does not load is reported once.
  using Listener = std::function<void(bool replaced)>;

  // Throws Error.
  CredentialStore(net::Loop& loop, const config::Config& config, Listener listener);

  // The set for a new configuration. Throws Error, and changes nothing.
  CredentialsPtr prepare(const config::Config& config) const;
  void commit(const config::Config& config, CredentialsPtr credentials);
  const CredentialsPtr& current() const { return state_->credentials; }

 private:
  struct State {
    config::Config config;
    CredentialsPtr credentials;
  };

  void read_folder(const std::shared_ptr<const State>& state);
  void refuse(const std::string& fingerprint, const std::string& cause);
  void warn_of_expiry();

  net::Loop& loop_;
  Listener listener_;
  std::mutex mutex_;  // for the loop to write state_, and the reader to read it
  std::shared_ptr<const State> state_;
  std::string refused_fingerprint_;
  int64_t next_warning_ = 0;
  std::jthread reader_;
};

}  // namespace kubefront::cluster
