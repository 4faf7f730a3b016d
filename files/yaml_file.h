#pragma once

#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kubefront::files {

// The documents that are not empty, with merge keys applied. yaml-cpp reads each of Unicode's
// encodings. Throws Error, naming `origin` and the line, for bad syntax, duplicate keys, and input
// that is huge or deeply nested.
std::vector<YAML::Node> parse_yaml(std::string_view text, const std::string& origin);
std::vector<YAML::Node> load_yaml(const std::filesystem::path& path);

}  // namespace kubefront::files
