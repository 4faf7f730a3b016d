#include "certs/folder_update.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "files/error.h"
#include "files/text_file.h"

namespace kubefront::certs {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view action, const fs::path& path, int code) {
  throw Error(fmt::format("cannot {} {}: {}{}", action, path.string(),
                          std::generic_category().message(code),
                          code == EACCES ? "; run as root or as the folder's owner" : ""));
}

}  // namespace

FolderUpdate::FolderUpdate(fs::path folder, Observer observer)
    : folder_(std::move(folder)), staging_(folder_ / ".staging"), observer_(std::move(observer)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) fail("create", folder_, error.value());
  descriptor_ = ::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) fail("open", folder_, errno);
  // Some network file systems cannot lock a folder; only a lock that is taken stops us.
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(descriptor_);
    throw Busy(fmt::format("another command is changing {}; try again", folder_.string()));
  }
  fs::remove_all(staging_, error);  // left by a command that was killed
}

FolderUpdate::~FolderUpdate() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  ::close(descriptor_);
}

void FolderUpdate::add_public(const std::string& name, std::string_view content) {
  stage(name, content, false);
}

void FolderUpdate::add_secret(const std::string& name, std::string_view content,
                              const std::string& like) {
  stage(name, content, true, like);
}

void FolderUpdate::stage(const std::string& name, std::string_view content, bool is_secret,
                         const std::string& like) {
  if (observer_) observer_();
  if (names_.empty() && ::mkdir(staging_.c_str(), S_IRWXU) != 0) fail("write in", folder_, errno);
  struct stat model {};
  const bool replaces = ::stat((folder_ / name).c_str(), &model) == 0 ||
                        (!like.empty() && ::stat((folder_ / like).c_str(), &model) == 0);
  if (!replaces && ::fstat(descriptor_, &model) != 0) fail("read", folder_, errno);
  mode_t mode = S_IRUSR | S_IWUSR;
  if (!is_secret) mode |= S_IRGRP | S_IROTH;
  // A key that only its group could read besides was shared with the service on purpose.
  if (replaces && (model.st_mode & S_IROTH) == 0) mode |= model.st_mode & S_IRGRP;

  const fs::path path = staged(names_.size(), "new");
  files::write_atomically(path, content, mode);
  // The service's sandbox forbids the call even where it would change nothing.
  const bool owned =
      ::lchown(path.c_str(), model.st_uid, model.st_gid) == 0 ||
      (model.st_uid == geteuid() && (model.st_gid == getegid() || (mode & S_IRGRP) == 0));
  if (!owned && replaces && is_secret) fail("keep the owner of", folder_ / name, errno);
  names_.push_back(name);
}

void FolderUpdate::commit() {
  size_t done = 0;
  try {
    for (; done < names_.size(); ++done) replace(done);
  } catch (...) {
    undo(done);
    throw;
  }
}

void FolderUpdate::replace(size_t step) {
  if (observer_) observer_();
  const fs::path target = folder_ / names_[step];
  existed_.push_back(::link(target.c_str(), staged(step, "old").c_str()) == 0 || errno != ENOENT);
  if (::rename(staged(step, "new").c_str(), target.c_str()) != 0) fail("replace", target, errno);
  ::fsync(descriptor_);  // so that a power cut keeps the order
}

// Goes back through the same states, and stops at the first step that cannot be undone.
void FolderUpdate::undo(size_t steps_done) {
  for (size_t step = steps_done; step-- > 0;) {
    const fs::path target = folder_ / names_[step];
    const int result = existed_[step] ? ::rename(staged(step, "old").c_str(), target.c_str())
                                      : ::unlink(target.c_str());
    if (result != 0) return;
    ::fsync(descriptor_);
  }
}

fs::path FolderUpdate::staged(size_t step, const char* suffix) const {
  return staging_ / fmt::format("{}.{}", step, suffix);
}

}  // namespace kubefront::certs
