#pragma once

#include <functional>
#include <optional>
#include <random>
#include <thread>

#include "proxy/client/http.h"
#include "proxy/config/config.h"
#include "proxy/discovery/endpoint_slice.h"
#include "proxy/discovery/membership.h"

namespace kubefront::discovery {

struct Discovered {
  Addresses addresses;
  // A member of the slice has answered us. Until one does, its addresses may be stale or out of
  // our reach, so the seeds stay in use beside them.
  bool replaces_seeds = false;

  bool operator==(const Discovered&) const = default;
};

// Watches the EndpointSlices that list the apiservers, and keeps the cache file.
class SliceWatcher {
 public:
  struct Settings {
    std::filesystem::path kubeconfig;
    std::filesystem::path cache;
    std::filesystem::path pki;
    std::string server_name;
    std::string user_header;
    config::Duration interval;
    config::Duration timeout;
    Addresses own;
    bool serves_pods = false;  // so the apiservers may have stopped listing themselves

    static Settings of(const config::Config& config);
    // With no address. Throws Error.
    client::Server login() const;
    bool operator==(const Settings&) const = default;
  };

  struct Context {
    Addresses seeds;
    Checks checks;
  };

  // Both are called on the watcher's thread, and never after the destructor returns.
  using ContextSource = std::function<Context()>;
  using Listener = std::function<void(Discovered)>;

  SliceWatcher(Settings settings, Discovered known, ContextSource context, Listener listener);

  const Settings& settings() const { return settings_; }

 private:
  struct Listing {
    Addresses addresses;
    bool has_pods = false;  // the headless Service has named some of them
    std::string watch;      // the target of a watch that continues from it
  };

  void run(const std::stop_token& stop);
  bool list_and_watch(const std::stop_token& stop);
  Addresses candidates();
  Listing read_listing(const client::Server& server, const std::stop_token& stop) const;
  bool accept(const Listing& listing, const files::HostPort& source);
  void await_change(const client::Server& server, const Listing& listing,
                    const std::stop_token& stop);
  void report_problem(std::string problem);
  void publish(Discovered discovered);
  void save();
  config::Duration jittered(config::Duration duration);

  const Settings settings_;
  const ContextSource context_;
  const Listener listener_;
  Discovered known_;
  Membership membership_;
  // The last of each that was logged.
  std::optional<std::string> read_problem_;
  std::string cache_problem_;
  std::minstd_rand random_{std::random_device()()};
  std::jthread thread_;
};

}  // namespace kubefront::discovery
