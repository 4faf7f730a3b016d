#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "files/values.h"

// `kubefront route`: one address for many clusters. It reads the name that a new connection asks
// for, and passes the socket itself to that cluster's instance. It holds no key and copies no byte.
namespace kubefront::router {

struct Options {
  std::filesystem::path folder;
  // Without these, it opens those of the files that are `routed`.
  std::vector<files::HostPort> listen;
  std::optional<files::HostPort> metrics;
};

// Until it is stopped or replaced. Throws Error.
void run(const Options& options);

}  // namespace kubefront::router
