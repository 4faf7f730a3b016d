#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "commands/cli/command.h"

namespace kubefront::cli {

// One of the instances that a command could mean.
struct HostInstance {
  std::string cluster;           // if its file is in the folder of clusters
  std::filesystem::path folder;  // otherwise, that of its control socket

  // The command's arguments, with this one named.
  Arguments named_in(const Arguments& arguments) const;
  std::string flag() const;
};

// The clusters in the folder, whether they run or not, and then any other instance that runs.
// Throws Error.
std::vector<HostInstance> host_instances();

// Throws Error, with the names that there are.
std::filesystem::path file_of_cluster(const std::string& cluster);

}  // namespace kubefront::cli
