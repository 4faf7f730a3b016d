#include "proxy/admin/runtime_folder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "files/error.h"
#include "proxy/admin/state_file.h"
#include "proxy/net/socket.h"
#include "proxy/net/unix_socket.h"
#include "tls/digest.h"

namespace kubefront::admin {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSharedMemory = "/dev/shm";

// The file itself may be a link whose target changes, as in a mounted ConfigMap.
std::string name_prefix(const fs::path& config_file) {
  std::error_code ignored;
  const fs::path file =
      weakly_canonical(config_file.parent_path(), ignored) / config_file.filename();
  return fmt::format("kubefront-{:.12}-", tls::to_hex(tls::sha256(file.native())));
}

std::vector<fs::path> folders_named(const std::string& prefix) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(kSharedMemory, ignored)) {
    if (entry.path().filename().native().starts_with(prefix)) found.push_back(entry.path());
  }
  return found;
}

void remove_leftovers_of_crashes(const fs::path& config_file) {
  for (const fs::path& folder : runtime_folders(config_file)) {
    int error = 0;
    if (owner_of(folder) == geteuid() && !net::connect_to(folder / kSocketFile, error) &&
        error == ECONNREFUSED) {
      remove_runtime_folder(folder);
    }
  }
}

}  // namespace

fs::path make_runtime_folder(const fs::path& config_file) {
  remove_leftovers_of_crashes(config_file);
  std::string folder = fs::path(kSharedMemory) / (name_prefix(config_file) + "XXXXXX");
  if (mkdtemp(folder.data()) != nullptr) return folder;
  throw Error(fmt::format("cannot write in {}: {}; set `state_dir`", kSharedMemory,
                          net::describe_error(errno)));
}

void remove_runtime_folder(const fs::path& folder) {
  std::error_code ignored;
  remove_all(folder, ignored);
}

std::vector<fs::path> runtime_folders(const fs::path& config_file) {
  return folders_named(name_prefix(config_file));
}

std::vector<fs::path> all_runtime_folders() {
  return folders_named("kubefront-");
}

std::optional<uid_t> owner_of(const fs::path& folder) {
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  return status.st_uid;
}

}  // namespace kubefront::admin
