#include "files/text_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "files/error.h"
#include "files/strings.h"

namespace kubefront::files {
namespace {

class OpenFile {
 public:
  explicit OpenFile(int descriptor) : descriptor_(descriptor) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

Error failure(std::string_view action, const std::filesystem::path& path, int code) {
  std::error_code ignored;
  std::string_view hint;
  if (code == EACCES) hint = "; check its owner and mode, and those of its folder";
  if (code == EISDIR) hint = "; name a file";
  if (code == ENOENT && is_symlink(path, ignored)) hint = "; it is a link whose target is missing";
  return Error{fmt::format("cannot {} {}: {}{}", action, path.string(),
                           std::generic_category().message(code), hint)};
}

bool write_all(int descriptor, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

// Root renewing a service's key must not take it away from that service.
bool keep_owner(int descriptor, const std::filesystem::path& replaced) {
  struct stat old {};
  if (::stat(replaced.c_str(), &old) != 0) return true;
  return ::fchown(descriptor, old.st_uid, old.st_gid) == 0 || errno == EPERM || errno == EINVAL;
}

}  // namespace

std::string read_bytes(const std::filesystem::path& path, size_t max_bytes) {
  const OpenFile file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (file.get() < 0) throw failure("read", path, errno);
  std::string bytes;
  std::array<char, 16384> block{};
  while (const ssize_t count = ::read(file.get(), block.data(), block.size())) {
    if (count < 0 && errno != EINTR) throw failure("read", path, errno);
    if (count > 0) bytes.append(block.data(), static_cast<size_t>(count));
    if (bytes.size() > max_bytes) {
      throw Error(fmt::format("{} is too large (over {} bytes); is it the right file?",
                              path.string(), max_bytes));
    }
  }
  return bytes;
}

std::string read_text(const std::filesystem::path& path, size_t max_bytes) {
  return with_unix_lines(without_padding(read_bytes(path, max_bytes)));
}

void write_atomically(const std::filesystem::path& path, std::string_view content, mode_t mode) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::string temporary = folder / ("." + path.filename().string() + ".XXXXXX");
  const OpenFile file(::mkostemp(temporary.data(), O_CLOEXEC));
  if (file.get() < 0) throw failure("write", path, errno);
  if (!keep_owner(file.get(), path) || ::fchmod(file.get(), mode) != 0 ||
      !write_all(file.get(), content) || ::fsync(file.get()) != 0 ||
      ::rename(temporary.c_str(), path.c_str()) != 0) {
    const int code = errno;
    ::unlink(temporary.c_str());
    throw failure("write", path, code);
  }
  // The file is in place by now, and not every file system can sync a folder.
  const OpenFile parent(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (parent.get() >= 0) ::fsync(parent.get());
}

}  // namespace kubefront::files
