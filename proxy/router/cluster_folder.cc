#include "proxy/router/cluster_folder.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "files/error.h"
#include "proxy/config/clusters.h"

namespace kubefront::router {

ClusterFolder::Contents ClusterFolder::scan() {
  if (std::error_code ignored; !is_directory(folder_, ignored)) {
    throw Error(
        fmt::format("there is no folder {}; run `kubefront join --cluster NAME`, or make it",
                    folder_.string()));
  }
  const std::map<std::string, std::filesystem::path> paths = config::cluster_files(folder_);
  ++scans_;
  std::erase_if(files_, [&](const auto& each) { return !paths.contains(each.first); });
  for (const auto& [cluster, path] : paths) read(cluster, path, files_[cluster]);
  return settle_endpoints();
}

ClusterFolder::Stamp ClusterFolder::stamp_of(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  const auto nanoseconds = [](timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {nanoseconds(status.st_mtim), nanoseconds(status.st_ctim), status.st_ino};
}

// A file with a problem is read every time, since a lack of descriptors may have been the cause.
void ClusterFolder::read(const std::string& cluster, const std::filesystem::path& path,
                         File& file) const {
  const Stamp stamp = stamp_of(path);
  if (std::exchange(file.stamp, stamp) == stamp && file.problem.empty()) return;
  try {
    Route route = Route::load(cluster, path);
    if (!file.route || file.route->endpoint != route.endpoint)
      file.claimed_at = {scans_, std::get<0>(stamp)};
    file.route = std::move(route);
    file.problem.clear();
  } catch (const std::exception& error) {
    file.problem = error.what();
  }
}

ClusterFolder::Contents ClusterFolder::settle_endpoints() const {
  Contents contents;
  std::vector<const File*> claims;
  for (const auto& [cluster, file] : files_) {
    if (file.route) claims.push_back(&file);
    if (!file.problem.empty()) contents.problems[cluster] = file.problem;
  }
  std::ranges::stable_sort(claims, {}, &File::claimed_at);
  std::map<std::string, std::string> holders;
  for (const File* file : claims) {
    const Route& route = file->route.value();  // NOLINT(bugprone-unchecked-optional-access)
    const auto [holder, is_first] = holders.emplace(route.endpoint.to_string(), route.cluster);
    if (is_first) {
      contents.routes.push_back(route);
      continue;
    }
    contents.problems[route.cluster] =
        fmt::format("the cluster {} has the endpoint {} already; give each its own name or port",
                    holder->second, holder->first);
  }
  return contents;
}

}  // namespace kubefront::router
