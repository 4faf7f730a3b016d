#include "proxy/discovery/discovery_state.h"

#include <algorithm>

namespace kubefront::discovery {

void add_backend(std::vector<FoundBackend>& list, const FoundBackend& backend) {
  if (std::ranges::count(list, backend.address, &FoundBackend::address) == 0) {
    list.push_back(backend);
  }
}

bool DiscoveryState::awaits_lookup() const {
  return std::ranges::any_of(seeds, [this](const files::HostPort& seed) {
    return !seed.is_ip() && !answers.contains(seed.host);
  });
}

std::vector<FoundBackend> DiscoveryState::resolved_seeds() const {
  std::vector<FoundBackend> list;
  for (const files::HostPort& seed : seeds) {
    if (seed.is_ip()) {
      add_backend(list, {seed.to_string(), seed});
    } else if (const auto answer = answers.find(seed.host); answer != answers.end()) {
      for (const std::string& address : answer->second) {
        add_backend(list, {seed.to_string(), {address, seed.port}});
      }
    }
  }
  return list;
}

std::vector<std::string> DiscoveryState::unresolved() const {
  std::vector<std::string> names;
  for (const files::HostPort& seed : seeds) {
    const auto answer = answers.find(seed.host);
    if (!seed.is_ip() && (answer == answers.end() || answer->second.empty()))
      names.push_back(seed.to_string());
  }
  return names;
}

std::vector<FoundBackend> DiscoveryState::backends() const {
  // Seeds come first, so that an apiserver keeps the name that the operator gave it.
  std::vector<FoundBackend> list = resolved_seeds();
  const auto is_ready = [this](const auto& address) { return contains(checks.ready, address); };
  if (discovered.replaces_seeds && std::ranges::any_of(discovered.addresses, is_ready)) {
    std::erase_if(list, [this](const FoundBackend& seed) {
      return !contains(discovered.addresses, seed.address);
    });
  }
  for (const files::HostPort& address : discovered.addresses) {
    add_backend(list, {address.to_string(), address, false});
  }
  return list;
}

}  // namespace kubefront::discovery
