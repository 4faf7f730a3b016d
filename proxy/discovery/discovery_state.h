#pragma once

#include <map>
#include <string>
#include <vector>

#include "proxy/discovery/backend_discovery.h"
#include "proxy/discovery/slice_watcher.h"

namespace kubefront::discovery {

// What the sources have said so far, and the backends that follow from it.
struct DiscoveryState {
  std::vector<files::HostPort> seeds;                       // `backends`, as configured
  std::map<std::string, std::vector<std::string>> answers;  // by name, after its first lookup
  Discovered discovered;
  Checks checks;

  // Whether a seed's first lookup is still under way.
  bool awaits_lookup() const;
  std::vector<FoundBackend> resolved_seeds() const;
  std::vector<FoundBackend> backends() const;
  std::vector<std::string> unresolved() const;
};

// Does nothing if the address is there already.
void add_backend(std::vector<FoundBackend>& list, const FoundBackend& backend);

}  // namespace kubefront::discovery
