#include "proxy/process/launch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/auxv.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "files/error.h"
#include "proxy/base/descriptor.h"

namespace kubefront::process {
namespace {

namespace fs = std::filesystem;

std::string own_path() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number
  const auto* const executed = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
  const std::string_view path = executed != nullptr ? executed : "";
  // A program that was started through a descriptor has no other name for its file.
  const bool nameless = path.empty() || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
  std::error_code ignored;
  return nameless ? fs::read_symlink("/proc/self/exe", ignored) : fs::absolute(path, ignored);
}

struct SpawnSettings {
  SpawnSettings() {
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
};

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Command own_command() {
  Command command{own_path(), {}};
  std::ifstream arguments("/proc/self/cmdline");
  for (std::string argument; std::getline(arguments, argument, '\0');) {
    command.arguments.push_back(argument);
  }
  return command;
}

pid_t launch(const Command& command, const std::string& variable, const std::vector<int>& passed) {
  const auto check = [&command](int code) {
    if (code == 0) return;
    throw Error(
        fmt::format("cannot start {}: {}", command.path, std::generic_category().message(code)));
  };
  SpawnSettings settings;
  // Copies above the final numbers, so that placing one descriptor never overwrites another.
  const int first_unused = kFirstPassedDescriptor + static_cast<int>(passed.size());
  std::vector<Descriptor> copies;
  int number = kFirstPassedDescriptor;
  for (const int original : passed) {
    const Descriptor& copy = copies.emplace_back(::fcntl(original, F_DUPFD_CLOEXEC, first_unused));
    check(copy ? posix_spawn_file_actions_adddup2(&settings.actions, copy.get(), number++) : errno);
  }
  check(posix_spawn_file_actions_addclosefrom_np(&settings.actions, first_unused));

  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment{variable};
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);

  pid_t pid = 0;
  check(posix_spawn(&pid, command.path.c_str(), &settings.actions, &settings.attributes,
                    null_terminated(arguments).data(), null_terminated(environment).data()));
  return pid;
}

}  // namespace kubefront::process
