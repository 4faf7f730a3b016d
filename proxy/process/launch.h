#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace kubefront::process {

// How a program was started, so that it can be started again.
struct Command {
  std::string path;  // absolute, with symbolic links kept: an upgrade may repoint one
  std::vector<std::string> arguments;  // from argv[0]
};
Command own_command();

inline constexpr int kFirstPassedDescriptor = 3;

// Starts `command` with our environment plus `variable` (NAME=value), default signal handling, and
// no descriptors but the standard three and `passed`, which are numbered in order. Throws Error.
pid_t launch(const Command& command, const std::string& variable, const std::vector<int>& passed);

// Runs a program, found on PATH, to its end, and returns what it printed. Its environment is ours
// plus `variables`. It shares our standard error, and our input if `interactive`. Throws Error.
std::string output_of(std::vector<std::string> arguments, const std::vector<std::string>& variables,
                      bool interactive);

}  // namespace kubefront::process
