#include "proxy/process/host.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "proxy/base/descriptor.h"

namespace kubefront::process {
namespace {

namespace fs = std::filesystem;

std::optional<size_t> quota_of(const fs::path& cgroup) {
  // No quota is "max" in version 2, which fails to parse, and -1 in version 1.
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream version2(cgroup / "cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(cgroup / "cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<size_t>((quota + period - 1) / period);
}

}  // namespace

bool is_under_systemd() {
  return std::getenv("NOTIFY_SOCKET") != nullptr;
}

void notify_systemd(std::string_view state) {
  const char* const variable = std::getenv("NOTIFY_SOCKET");
  const std::string_view path = variable != nullptr ? variable : "";
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  path.copy(address.sun_path, path.size());
  if (path[0] == '@') address.sun_path[0] = '\0';  // the abstract namespace

  const Descriptor sender(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  // systemd's queue can be full for a moment at boot, and a lost READY=1 fails the service.
  const timeval patience{.tv_sec = 1};
  ::setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  ::sendto(sender.get(), state.data(), state.size(), MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

size_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

std::optional<size_t> cgroup_cpu_quota(const fs::path& root) {
  std::optional<size_t> tightest;
  const auto consider = [&tightest](const fs::path& cgroup) {
    if (const auto quota = quota_of(cgroup)) tightest = std::min(*quota, tightest.value_or(*quota));
  };
  // Each line is ID:CONTROLLERS:PATH, with no controllers in version 2.
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    const bool has_cpu = ("," + controllers + ",").find(",cpu,") != std::string::npos;
    if (!controllers.empty() && !has_cpu) continue;

    fs::path cgroup = root / "sys/fs/cgroup" / (has_cpu ? "cpu" : "");
    consider(cgroup);
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      consider(cgroup /= part);
    }
  }
  return tightest;
}

size_t usable_cpus() {
  cpu_set_t mask;
  const size_t cpus = ::sched_getaffinity(0, sizeof mask, &mask) == 0
                          ? static_cast<size_t>(CPU_COUNT(&mask))
                          : std::thread::hardware_concurrency();
  return std::max<size_t>(1, std::min(cpus, cgroup_cpu_quota("/").value_or(cpus)));
}

}  // namespace kubefront::process
