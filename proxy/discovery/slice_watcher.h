#pragma once

#include <functional>
#include <optional>
#include <random>
#include <thread>

#include "proxy/client/http.h"
#include "proxy/config/config.h"
#include "proxy/discovery/endpoint_slice.h"

namespace kubefront::discovery {

struct Discovered {
  std::vector<files::HostPort> addresses;
  // A member of the slice has answered us. Until one does, its addresses may be stale or out of
  // our reach, so the seeds stay in use beside them.
  bool replaces_seeds = false;

  bool operator==(const Discovered&) const = default;
};

// Watches the `kubernetes` EndpointSlice and keeps the cache file. It asks the apiservers directly,
// since the kubeconfig's server may be this very proxy.
class SliceWatcher {
 public:
  struct Settings {
    std::filesystem::path kubeconfig;
    std::filesystem::path cache;
    std::filesystem::path pki;
    std::string server_name;
    config::Duration interval;
    config::Duration timeout;

    bool operator==(const Settings&) const = default;
  };

  // Both are called on the watcher's thread, and never after the destructor returns.
  using Seeds = std::function<std::vector<files::HostPort>()>;
  using Listener = std::function<void(Discovered)>;

  SliceWatcher(Settings settings, Discovered known, Seeds seeds, Listener listener);

  const Settings& settings() const { return settings_; }

 private:
  void run(const std::stop_token& stop);
  bool list_and_watch(const std::stop_token& stop);
  client::Server load_credentials() const;
  std::vector<files::HostPort> candidates();
  Slice read_slice(const client::Server& server, const std::stop_token& stop) const;
  void accept(const Slice& slice, const files::HostPort& source);
  void await_change(const client::Server& server, const Slice& slice, const std::stop_token& stop);
  void publish(Discovered discovered);
  void save();
  config::Duration jittered(config::Duration duration);

  const Settings settings_;
  const Seeds seeds_;
  const Listener listener_;
  Discovered known_;
  // The last of each that was logged.
  std::optional<std::string> read_problem_;
  std::string cache_problem_;
  std::minstd_rand random_{std::random_device()()};
  std::jthread thread_;
};

}  // namespace kubefront::discovery
