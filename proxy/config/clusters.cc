#include "proxy/config/clusters.h"

#include <fmt/core.h>

#include <cstdlib>

#include "files/error.h"
#include "files/strings.h"

namespace kubefront::config {

namespace fs = std::filesystem;

fs::path clusters_folder() {
  const char* chosen = std::getenv("KUBEFRONT_CLUSTERS");  // NOLINT(concurrency-mt-unsafe)
  return chosen != nullptr && *chosen != '\0' ? chosen : kClustersFolder;
}

std::map<std::string, fs::path> cluster_files(const fs::path& folder) {
  std::map<std::string, fs::path> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& file = entry.path();
    // Editors and atomic writes leave files that begin with a dot.
    if (file.filename().native().starts_with('.')) continue;
    if (file.extension() == ".yaml") found[file.stem()] = file;
    if (file.extension() == ".yml") found.emplace(file.stem(), file);
  }
  if (error && error != std::errc::no_such_file_or_directory)
    throw Error(fmt::format("cannot read the folder {}: {}", folder.string(), error.message()));
  return found;
}

std::string cluster_of(const fs::path& file) {
  std::error_code ignored;
  return equivalent(file.parent_path(), clusters_folder(), ignored) ? file.stem() : "";
}

std::string parse_cluster_name(const std::string& text) {
  constexpr size_t kLongestName = 21;  // a user's name may have 31 letters
  if (text.empty() || text.size() > kLongestName || text.starts_with('-') ||
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    throw Error(fmt::format(
        "{} cannot name a cluster; use up to {} small letters, digits and hyphens, as in prod-eu1",
        files::quote(text), kLongestName));
  }
  return text;
}

std::string user_of(std::string_view cluster) {
  return cluster.empty() ? "kubefront" : fmt::format("kubefront-{}", cluster);
}

std::string unit_of(std::string_view cluster) {
  return cluster.empty() ? "kubefront.service" : fmt::format("kubefront@{}.service", cluster);
}

}  // namespace kubefront::config
