#pragma once

#include <map>
#include <string>
#include <string_view>

#include "proxy/config/config.h"

namespace kubefront::config {

// Where each key was set, as it starts a message: "kubefront.yaml:3: mode" or "--mode".
using Places = std::map<std::string_view, std::string>;

// Throws Error if a key is missing, or values contradict each other. `file` may be empty.
void cross_check(const Config& config, const Places& places, const std::string& file);

}  // namespace kubefront::config
