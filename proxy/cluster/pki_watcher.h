#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "proxy/cluster/pki_folder.h"
#include "proxy/net/loop.h"

namespace kubefront::cluster {

// Keeps the certificate set in step with the pki folder, and warns before it expires. A set that
// works stays until its successor has logged in. A thread of its own reads the folder each second,
// so that a slow disk or apiserver delays no connection and no health check.
class PkiWatcher {
 public:
  // Called on the loop when the folder has changed. A set that is refused is reported once.
  using Listener = std::function<void(bool replaced)>;

  // Throws Error.
  PkiWatcher(net::Loop& loop, const config::Config& config, Listener listener);

  // What the folder of `config` holds; null if that is `current`. It blocks, and any thread may
  // call it. Throws Error.
  static PkiFolderPtr read(const config::Config& config, const PkiFolder& current);
  // The set for a new configuration, given what read() has found. That is still the present one if
  // the folder's must log in first.
  PkiFolderPtr prepare(const config::Config& next, const PkiFolderPtr& found) const;
  void commit(const config::Config& config, PkiFolderPtr folder);
  // Where a new set is tried.
  void set_apiservers(std::vector<files::HostPort> addresses);

  const PkiFolderPtr& current() const { return state_->folder; }
  // Why the folder's set is not the one in use; empty if it is.
  const std::string& refusal() const { return refusal_; }

 private:
  struct State {
    config::Config config;
    PkiFolderPtr folder;
    std::vector<files::HostPort> apiservers;
  };
  using StatePtr = std::shared_ptr<const State>;

  void publish(State state);
  bool read_folder(const StatePtr& state, const std::stop_token& stop);
  void take(const PkiFolderPtr& folder);
  void refuse(const std::string& fingerprint, const std::string& cause);
  void warn_of_expiry();

  net::Loop& loop_;
  Listener listener_;
  std::mutex mutex_;  // for the loop to write state_, and the reader to read it
  StatePtr state_;
  std::string refused_fingerprint_;
  std::string refusal_;
  int64_t next_warning_ = 0;
  std::jthread reader_;
};

}  // namespace kubefront::cluster
