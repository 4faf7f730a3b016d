#include "proxy/process/launch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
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

// Ours, with `variables` in place of those of the same names.
std::vector<std::string> environment_with(std::vector<std::string> variables) {
  const auto given = static_cast<ptrdiff_t>(variables.size());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto replaces_it = [name = text.substr(0, text.find('=') + 1)](const std::string& each) {
      return each.starts_with(name);
    };
    if (std::none_of(variables.begin(), variables.begin() + given, replaces_it)) {
      variables.emplace_back(text);
    }
  }
  return variables;
}

// glibc has no closefrom action before 2.34.
std::vector<int> inheritable_descriptors() {
  std::vector<int> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", ignored)) {
    const int number = std::stoi(entry.path().filename());
    if (::fcntl(number, F_GETFD) == 0) found.push_back(number);
  }
  return found;
}

void check_start(int code, const std::string& program) {
  if (code == 0) return;
  throw Error(fmt::format("cannot start {}: {}", program, std::generic_category().message(code)));
}

// Stops early once it has more than `most`.
std::string read_to_end(const Descriptor& pipe, size_t most) {
  std::string text;
  std::array<char, 4096> piece{};
  while (text.size() <= most) {
    const ssize_t count = ::read(pipe.get(), piece.data(), piece.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    text.append(piece.data(), static_cast<size_t>(count));
  }
  return text;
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
  const auto check = [&command](int code) { check_start(code, command.path); };
  SpawnSettings settings;
  // Copies above the final numbers, so that placing one descriptor never overwrites another.
  const int first_unused = kFirstPassedDescriptor + static_cast<int>(passed.size());
  std::vector<Descriptor> copies;
  int number = kFirstPassedDescriptor;
  for (const int original : passed) {
    const Descriptor& copy = copies.emplace_back(::fcntl(original, F_DUPFD_CLOEXEC, first_unused));
    check(copy ? posix_spawn_file_actions_adddup2(&settings.actions, copy.get(), number++) : errno);
  }
  for (const int stray : inheritable_descriptors()) {
    if (stray >= first_unused) check(posix_spawn_file_actions_addclose(&settings.actions, stray));
  }

  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_with({variable});

  pid_t pid = 0;
  check(posix_spawn(&pid, command.path.c_str(), &settings.actions, &settings.attributes,
                    null_terminated(arguments).data(), null_terminated(environment).data()));
  return pid;
}

std::string output_of(std::vector<std::string> arguments, const std::vector<std::string>& variables,
                      bool interactive) {
  constexpr size_t kMostOutput = size_t{1} << 20;
  const std::string program = arguments.at(0);
  const auto check = [&program](int code) { check_start(code, program); };
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno);
  Descriptor ours(ends[0]);
  Descriptor theirs(ends[1]);
  SpawnSettings settings;
  check(posix_spawn_file_actions_adddup2(&settings.actions, theirs.get(), STDOUT_FILENO));
  if (!interactive) {
    check(posix_spawn_file_actions_addopen(&settings.actions, STDIN_FILENO, "/dev/null", O_RDONLY,
                                           0));
  }
  std::vector<std::string> environment = environment_with(variables);
  pid_t pid = 0;
  check(posix_spawnp(&pid, program.c_str(), &settings.actions, &settings.attributes,
                     null_terminated(arguments).data(), null_terminated(environment).data()));
  theirs.close();
  std::string output = read_to_end(ours, kMostOutput);
  if (output.size() > kMostOutput) ::kill(pid, SIGKILL);
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  if (output.size() > kMostOutput) throw Error(program + " printed over 1 MiB");
  if (!WIFEXITED(status))
    throw Error(fmt::format("{} died of signal {}", program, WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) {
    throw Error(fmt::format("{} exited with {}", program, WEXITSTATUS(status)));
  }
  return output;
}

}  // namespace kubefront::process
