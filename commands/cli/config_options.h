#pragma once

#include <vector>

#include "commands/cli/command.h"
#include "proxy/config/load.h"

namespace kubefront::cli {

// --config, and the flags that override the file.
std::vector<Option> config_options();

// Throws UsageError if there is neither a file nor a backend.
config::Flags config_flags(const Arguments& arguments);

// Throws Error.
files::HostPort parse_listener(const std::string& text);

}  // namespace kubefront::cli
