#pragma once

#include <yaml-cpp/yaml.h>

#include "proxy/config/rule.h"

namespace kubefront::config {

// The value of the key `rules`. Throws Error, naming `file` and the line.
std::vector<Rule> read_rules(const YAML::Node& list, const std::string& file,
                             const std::filesystem::path& folder);

}  // namespace kubefront::config
