#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proxy/config/config.h"
#include "proxy/discovery/membership.h"

namespace kubefront::discovery {

struct FoundBackend {
  std::string name;         // as configured, such as cp1:6443
  files::HostPort address;  // the host is an IP address
  bool is_configured = true;

  bool operator==(const FoundBackend&) const = default;
};

struct Found {
  std::vector<FoundBackend> backends;   // no address appears twice
  std::vector<std::string> unresolved;  // those of `backends` whose names have never resolved

  bool operator==(const Found&) const = default;
};

// Turns `backends` and `discovery` into addresses, and follows their changes, on its own threads.
class BackendDiscovery {
 public:
  // Called from any thread, one call at a time: soon after the start, even if the list is empty,
  // and then on each change. Never called after the destructor returns.
  using Listener = std::function<void(Found)>;

  BackendDiscovery(const config::Config& config, Listener listener);
  // Returns at once, even while a lookup hangs.
  ~BackendDiscovery();

  void reconfigure(const config::Config& config);
  void note_checks(Checks checks);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace kubefront::discovery
