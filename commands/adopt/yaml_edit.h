#pragma once

#include <map>
#include <string>
#include <vector>

// Reads and changes single values in YAML text that belongs to someone else. Throws Error.
namespace kubefront::adopt {

// Map keys, and positions in lists written as numbers.
using YamlPath = std::vector<std::string>;

// The scalar at `path`, or the scalars of the list there. Empty if it is absent or null.
std::vector<std::string> yaml_values(const std::string& text, const YamlPath& path);

// These make the maps on the way if need be. Lines outside the changed entry stay as they are, with
// their comments, wherever the layout allows.
std::string yaml_set(const std::string& text, const YamlPath& path, const std::string& value);
std::string yaml_append(const std::string& text, const YamlPath& path, const std::string& value);
std::string yaml_append(const std::string& text, const YamlPath& path,
                        const std::map<std::string, std::string>& entries);
// `path` must exist.
std::string yaml_remove(const std::string& text, YamlPath path);

}  // namespace kubefront::adopt
