#pragma once

#include <filesystem>
#include <vector>

#include "files/values.h"

// The last list of apiservers, kept so that a restart does not depend on the seeds being alive.
namespace kubefront::discovery {

// Empty if there is no file. Throws Error for one that is damaged, newer or not ours.
std::vector<files::HostPort> load_cache(const std::filesystem::path& path);

// Throws Error if it cannot write, or if that would destroy a file that is not a cache.
void save_cache(const std::filesystem::path& path, const std::vector<files::HostPort>& backends);

}  // namespace kubefront::discovery
