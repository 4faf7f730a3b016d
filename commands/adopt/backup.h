#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "commands/adopt/plan.h"

// The file in which `adopt` keeps the objects that it is about to change. Throws Error.
namespace kubefront::adopt {

struct Backup {
  struct Entry {
    bool operator==(const Entry&) const = default;

    std::string object;  // such as kube-public/cluster-info
    std::string key;
    std::string before;
    std::string after;
  };

  std::string cluster_id;
  std::vector<Entry> entries;
  std::optional<std::vector<files::HostPort>> apiservers;  // as in Plan
};

// Never replaces a file. One that already undoes the plan will do.
void save_backup(const std::filesystem::path& path, const Plan& plan);
Backup load_backup(const std::filesystem::path& path);

// A free name in the working folder.
std::filesystem::path new_backup_path();

}  // namespace kubefront::adopt
