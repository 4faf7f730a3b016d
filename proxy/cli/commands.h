#pragma once

#include <vector>

#include "proxy/cli/command.h"

namespace kubefront::cli {

// In the order of `kubefront --help`. A group comes before its members.
std::vector<Command> all_commands();

// Each is defined in the file of its name.

}  // namespace kubefront::cli
