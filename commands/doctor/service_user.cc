#include "commands/doctor/service_user.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "files/error.h"
#include "proxy/admin/runtime_folder.h"
#include "proxy/admin/state_file.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/config/clusters.h"
#include "proxy/net/unix_socket.h"
#include "tls/sni.h"
#include "tls/witness.h"

namespace kubefront::doctor {
namespace {

namespace fs = std::filesystem;

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs
User user_with(uid_t uid) {
  const passwd* account = getpwuid(uid);
  return account != nullptr ? User{uid, account->pw_gid, account->pw_name}
                            : User{uid, uid, std::to_string(uid)};
}

// For a file that one of the package's units runs with.
std::optional<uid_t> packages_uid(const fs::path& file) {
  const std::string cluster = config::cluster_of(file);
  if (std::error_code ignored; cluster.empty() && !equivalent(file, kPackagesConfig, ignored))
    return std::nullopt;
  const passwd* account = getpwnam(config::user_of(cluster).c_str());
  return account != nullptr ? std::optional(account->pw_uid) : std::nullopt;
}
// NOLINTEND(concurrency-mt-unsafe)

// While it lives, the kernel judges our access to files as that user's.
class ActingAs {
 public:
  explicit ActingAs(const User& user) : is_other_(user.uid != geteuid()) {
    if (!is_other_) return;
    groups_.resize(static_cast<size_t>(std::max(0, getgroups(0, nullptr))));
    if (getgroups(static_cast<int>(groups_.size()), groups_.data()) < 0 ||
        initgroups(user.name.c_str(), user.gid) != 0 || setegid(user.gid) != 0 ||
        seteuid(user.uid) != 0) {
      throw Error("cannot look at the files as " + user.name);
    }
  }
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs() {
    if (is_other_ &&
        (seteuid(0) != 0 || setegid(gid_) != 0 || setgroups(groups_.size(), groups_.data()) != 0))
      std::abort();
  }

 private:
  const bool is_other_;
  const gid_t gid_ = getegid();
  std::vector<gid_t> groups_;
};

struct Need {
  fs::path path;
  int access;
};

std::vector<Need> needs_of(const config::Config& config) {
  std::vector<Need> needs{{config.file, R_OK}};
  std::error_code ignored;
  for (const char* name : {tls::kCaFile, tls::kClientCaFile, tls::kFrontProxyCaFile,
                           tls::kFrontProxyCertificateFile, tls::kFrontProxyKeyFile,
                           tls::kServerCertificateFile, tls::kServerKeyFile, tls::kWitnessFile}) {
    if (!config.pki.empty()) needs.push_back({config.pki / name, R_OK});
  }
  for (const fs::directory_entry& entry :
       fs::directory_iterator(config.pki / tls::kSniFolder, ignored))
    needs.push_back({entry.path(), R_OK});
  if (!config.state_dir.empty()) {
    needs.push_back({config.state_dir, W_OK | X_OK});
    needs.push_back({config.state_dir / admin::kStateFile, R_OK});
  }
  if (config.discovery) needs.push_back({config.discovery->cache.parent_path(), W_OK | X_OK});
  if (config.log.access.starts_with('/')) {
    const fs::path log = config.log.access;
    needs.push_back(exists(log, ignored) ? Need{log, W_OK} : Need{log.parent_path(), W_OK | X_OK});
  }
  std::erase_if(needs, [&](const Need& need) { return !exists(need.path, ignored) && !ignored; });
  return needs;
}

// A kubeconfig may refer to further files. Empty if it can be loaded.
std::string problem_with(const fs::path& kubeconfig, const config::Config& config) {
  try {
    client::load_for_apiservers(kubeconfig, config.pki, config.backend_server_name);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

User service_user(const config::Config& config) {
  int error = 0;
  if (!config.state_dir.empty()) {
    if (const Descriptor socket = net::connect_to(config.state_dir / admin::kSocketFile, error))
      return user_with(net::peer_of(socket.get()).uid);
  }
  if (const auto uid = packages_uid(config.file)) return user_with(*uid);
  for (const fs::path& folder : admin::runtime_folders(config.file)) {
    if (const Descriptor socket = net::connect_to(folder / admin::kSocketFile, error);
        socket && !config.file.empty())
      return user_with(net::peer_of(socket.get()).uid);
  }
  return user_with(admin::owner_of(config.state_dir).value_or(geteuid()));
}

bool can_act_as(const User& user) {
  return geteuid() == 0 || geteuid() == user.uid;
}

std::vector<FileProblem> files_denied_to(const User& user, const config::Config& config) {
  const std::vector<Need> needs = needs_of(config);
  std::vector<fs::path> kubeconfigs;
  if (config.discovery && !config.follows_cluster_by_itself())
    kubeconfigs.push_back(config.discovery->kubeconfig);
  if (config.pods) kubeconfigs.push_back(config.pods->kubeconfig);
  // What is wrong for anyone is another check's.
  std::erase_if(kubeconfigs,
                [&](const fs::path& each) { return !problem_with(each, config).empty(); });

  std::vector<FileProblem> problems;
  const auto add = [&](const fs::path& path, const std::string& fact) {
    problems.push_back(
        {fmt::format("the service's user, {}, {}", user.name, fact),
         fmt::format("run `chown {} {}`, and let that user into the folders above it", user.name,
                     path.string())});
  };
  const ActingAs acting(user);
  for (const auto& [path, access] : needs) {
    if (faccessat(AT_FDCWD, path.c_str(), access, AT_EACCESS) == 0 || errno != EACCES) continue;
    add(path, fmt::format("may not {} {}", access == R_OK ? "read" : "write to", path.string()));
  }
  for (const fs::path& each : kubeconfigs) {
    if (const std::string problem = problem_with(each, config); !problem.empty())
      add(each, "cannot use a kubeconfig: " + problem);
  }
  return problems;
}

}  // namespace kubefront::doctor
