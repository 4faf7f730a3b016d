#include "commands/cli/host_instances.h"

#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "files/strings.h"
#include "proxy/admin/runtime_folder.h"
#include "proxy/admin/state_file.h"
#include "proxy/config/clusters.h"
#include "proxy/config/load.h"
#include "proxy/net/unix_socket.h"

namespace kubefront::cli {
namespace {

namespace fs = std::filesystem;

// Anyone can make a folder that looks like an instance's, and must not hold up root's commands so.
bool is_ours_or_a_services(const fs::path& folder) {
  constexpr uid_t kFirstPerson = 1000;
  const std::optional<uid_t> owner = admin::owner_of(folder);
  return owner && (*owner < kFirstPerson || *owner == geteuid());
}

// Then it is as good as on another host.
bool has_another_network(pid_t pid) {
  std::error_code error;
  return !fs::equivalent(fmt::format("/proc/{}/ns/net", pid), "/proc/self/ns/net", error) && !error;
}

// Empty if the file does not tell.
fs::path state_dir_in(const fs::path& file) {
  try {
    return weakly_canonical(config::load_for_router(file).state_dir);
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace

Arguments HostInstance::named_in(const Arguments& arguments) const {
  if (cluster.empty()) return arguments.with("--state-dir", folder);
  return arguments.with("--cluster", cluster).with("--config", file_of_cluster(cluster));
}

std::string HostInstance::flag() const {
  return cluster.empty() ? "--state-dir " + folder.string() : "--cluster " + cluster;
}

std::vector<HostInstance> host_instances() {
  std::vector<HostInstance> found;
  std::set<fs::path> seen;
  for (const auto& [cluster, file] : config::cluster_files(config::clusters_folder())) {
    found.push_back({cluster});
    for (const fs::path& folder : admin::runtime_folders(absolute(file))) seen.insert(folder);
    seen.insert(state_dir_in(file));
  }
  for (const fs::path& folder : admin::all_runtime_folders()) {
    if (seen.contains(folder) || !is_ours_or_a_services(folder)) continue;
    int error = 0;
    const Descriptor socket = net::connect_to(folder / admin::kSocketFile, error);
    if (!socket || has_another_network(net::peer_of(socket.get()).pid)) continue;
    // With a `state_dir`, the socket is only a link to there.
    std::error_code ignored;
    const fs::path real = canonical(folder / admin::kSocketFile, ignored).parent_path();
    if (seen.insert(real).second) found.push_back({"", real});
  }
  return found;
}

fs::path file_of_cluster(const std::string& cluster) {
  const fs::path folder = config::clusters_folder();
  const std::map<std::string, fs::path> known = config::cluster_files(folder);
  if (const auto found = known.find(cluster); found != known.end()) return found->second;
  std::string names;
  for (const auto& [name, file] : known) names += (names.empty() ? "" : ", ") + name;
  throw Error(fmt::format(
      "{} has no cluster {}; {}", folder.string(), files::quote(cluster),
      names.empty() ? "`kubefront join --cluster NAME` adds one" : "choose from " + names));
}

}  // namespace kubefront::cli
