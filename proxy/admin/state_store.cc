#include "proxy/admin/state_store.h"

#include <sys/statvfs.h>

#include <utility>

#include "files/error.h"
#include "proxy/base/log.h"

namespace kubefront::admin {

void StateStore::save(State state, Done done) {
  wanted_ = std::move(state);
  waiting_.push_back(std::move(done));
  if (!is_busy_) write();
}

void StateStore::write() {
  const auto finish = [this, state = wanted_,
                       waiting = std::exchange(waiting_, {})](const std::string& error) {
    if (error.empty()) on_disk_ = state;
    if (!error.empty() && error != problem_) {
      log::error("the rules and drains are in force, but not saved", {{"cause", error}});
    } else if (error.empty() && !problem_.empty()) {
      log::info("the rules and drains are saved now");
    }
    problem_ = error;
    for (const Done& done : waiting) done();
    is_busy_ = false;
    if (!waiting_.empty()) write();
  };
  is_busy_ = true;
  if (config_.state_dir.empty() || wanted_ == on_disk_) return finish("");
  files_.run([folder = config_.state_dir, state = wanted_] { save_state(folder, state); }, finish);
}

void StateStore::check_room() {
  if (config_.state_dir.empty() || std::exchange(is_checking_, true)) return;
  const auto require_room = [folder = config_.state_dir] {
    constexpr uintmax_t kForAChange = 64 * config::kKiB;
    std::error_code absent;
    const uintmax_t size = file_size(folder / kStateFile, absent);
    struct statvfs disk {};
    if (statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0) return;
    // A file system that makes its inodes as it needs them reports none.
    if (disk.f_bavail * disk.f_frsize < (absent ? 0 : size) + kForAChange ||
        (disk.f_files > 0 && disk.f_favail == 0)) {
      throw Error("full");
    }
  };
  files_.run(require_room, [this](const std::string& error) {
    is_checking_ = false;
    is_full_ = !error.empty();
  });
}

}  // namespace kubefront::admin
