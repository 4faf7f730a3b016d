#include "proxy/admin/old_process_socket.h"

#include <fmt/core.h>
#include <unistd.h>

#include "files/error.h"
#include "proxy/net/socket.h"
#include "proxy/net/unix_socket.h"

namespace kubefront::admin {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "old-process-";

Descriptor open_socket(const fs::path& path) {
  std::error_code ignored;
  remove(path, ignored);
  int error = 0;
  if (Descriptor socket = net::listen_at(path, error)) return socket;
  throw Error(fmt::format("cannot make {}: {}", path.string(), net::describe_error(error)));
}

}  // namespace

bool OldProcessSocket::link_all(const fs::path& folder, peers::Mesh& mesh) {
  bool has_linked = false;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (!entry.path().filename().native().starts_with(kPrefix)) continue;
    int error = 0;
    if (Descriptor socket = net::connect_to(entry.path(), error)) {
      mesh.add_predecessor(std::move(socket));
      has_linked = true;
    } else if (error == ECONNREFUSED) {
      remove(entry.path(), ignored);  // its process was killed
    }
  }
  return has_linked;
}

OldProcessSocket::OldProcessSocket(net::Loop& loop, const fs::path& folder, peers::Mesh& mesh)
    : path_(folder / fmt::format("{}{}.sock", kPrefix, getpid())),
      mesh_(mesh),
      listener_(loop, open_socket(path_), *this) {
  listener_.start();
}

OldProcessSocket::~OldProcessSocket() {
  std::error_code ignored;
  remove(path_, ignored);
}

}  // namespace kubefront::admin
