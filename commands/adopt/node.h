#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "proxy/client/http.h"

// Repoints the kubeconfigs that kubeadm wrote on one node. Everything here throws Error.
namespace kubefront::adopt {

inline constexpr const char* kBackupSuffix = ".before-kubefront";

struct FileChange {
  std::filesystem::path file;
  client::Server before;
  files::HostPort after;
  std::string new_text;
};

struct NodePlan {
  std::vector<FileChange> changes;
  std::vector<std::string> notes;  // on the files that stay as they are
};

// `folder` is usually /etc/kubernetes.
NodePlan plan_node(const std::filesystem::path& folder, const files::HostPort& endpoint);

// Changes nothing unless every file works at its new address. Keeps each file's first version
// beside it.
void apply_node_plan(const NodePlan& plan);

// What must be restarted to read the changed files.
std::string restarts_for(const NodePlan& plan);

}  // namespace kubefront::adopt
