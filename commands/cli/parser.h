#pragma once

#include <vector>

#include "commands/cli/command.h"

namespace kubefront::cli {

// Runs the command that the arguments name, reports any failure, and returns the exit code.
int dispatch(const std::vector<Command>& commands, int argc, const char* const* argv);

}  // namespace kubefront::cli
