// Succession needs a real program to replace, so tests/protocol/test_hot_restart.py covers it.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <fstream>

#include "files/error.h"
#include "proxy/base/descriptor.h"
#include "proxy/process/host.h"
#include "proxy/process/launch.h"

namespace kubefront::process {
namespace {

namespace fs = std::filesystem;

// Starts `script` with two files, and returns what it wrote to each.
std::array<std::string, 2> run_script(const std::string& script) {
  const std::array files{Descriptor(::memfd_create("a", 0)), Descriptor(::memfd_create("b", 0))};
  // In reverse, so that the numbers that the files have and those that they get cross.
  const pid_t pid =
      launch({"/bin/bash", {"bash", "-c", script}}, "GIVEN=yes", {files[1].get(), files[0].get()});
  EXPECT_EQ(::waitpid(pid, nullptr, 0), pid);
  const auto content = [](const Descriptor& file) {
    std::array<char, 4096> text{};
    EXPECT_GE(::pread(file.get(), text.data(), text.size() - 1, 0), 0);
    return std::string(text.data());
  };
  return {content(files[1]), content(files[0])};
}

TEST(Launch, PassesOnlyTheChosenDescriptors) {
  const Descriptor stray(::fcntl(STDERR_FILENO, F_DUPFD, 50));
  const auto output = run_script(
      "echo $GIVEN >&3; for n in {3..99}; do [[ -e /proc/$$/fd/$n ]] && open+=$n,; done; echo "
      "$open >&4");
  EXPECT_EQ(output[0], "yes\n");
  EXPECT_EQ(output[1], "3,4,\n");
}

TEST(Launch, NeitherBlocksNorIgnoresSignals) {
  sigset_t term;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &term, nullptr);
  const auto previous = std::signal(SIGTERM, SIG_IGN);
  const auto output = run_script("echo started >&3; kill -TERM $$; echo survived >&4");
  std::signal(SIGTERM, previous);
  pthread_sigmask(SIG_UNBLOCK, &term, nullptr);
  EXPECT_EQ(output[0], "started\n");
  EXPECT_EQ(output[1], "");
}

TEST(Launch, ThrowsForAMissingProgram) {
  EXPECT_THROW(launch({"/nonexistent/kubefront", {"kubefront"}}, "A=b", {}), Error);
}

TEST(Launch, KnowsOurOwnCommand) {
  const Command command = own_command();
  EXPECT_TRUE(fs::path(command.path).is_absolute());
  EXPECT_TRUE(fs::equivalent(command.path, "/proc/self/exe"));
  EXPECT_EQ(command.arguments.at(0), program_invocation_name);
}

std::optional<size_t> quota_with(std::initializer_list<std::pair<const char*, const char*>> files) {
  const fs::path root = testing::TempDir() + "kubefront-cgroup-" + std::to_string(::getpid());
  for (const auto& [name, content] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content;
  }
  const auto quota = cgroup_cpu_quota(root);
  fs::remove_all(root);
  return quota;
}

TEST(Host, TakesTheTightestCgroupQuota) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/a/b/c\n"},
                        {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"}}),
            3U);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1U);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "2:cpu:/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

TEST(Host, RaisesTheDescriptorLimit) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 100;
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &limit), 0);
  EXPECT_EQ(raise_descriptor_limit(), limit.rlim_max);
}

TEST(Host, NotifiesSystemdInTheAbstractNamespace) {
  const std::string name = "kubefront-notify-" + std::to_string(::getpid());
  const Descriptor systemd(::socket(AF_UNIX, SOCK_DGRAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, name.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  ASSERT_EQ(::bind(systemd.get(), reinterpret_cast<const sockaddr*>(&address), size), 0);

  ::setenv("NOTIFY_SOCKET", ("@" + name).c_str(), 1);
  notify_systemd("READY=1");
  ::unsetenv("NOTIFY_SOCKET");
  std::array<char, 32> message{};
  EXPECT_EQ(::recv(systemd.get(), message.data(), message.size(), MSG_DONTWAIT), 7);
  EXPECT_STREQ(message.data(), "READY=1");
}

}  // namespace
}  // namespace kubefront::process
