#include "commands/cli/command.h"

#include <fmt/core.h>

namespace kubefront::cli {

std::string Arguments::value(const std::string& name, const std::string& fallback) const {
  return has(name) ? values(name).back() : fallback;
}

Arguments Arguments::with(const std::string& name, const std::string& value) const {
  Arguments changed = *this;
  changed.values_[name] = {value};
  return changed;
}

std::optional<files::HostPort> Arguments::address(const std::string& name) const {
  return parse(name, [](const std::string& text) { return files::parse_host_port(text); });
}

std::vector<Option> join_options(std::initializer_list<std::vector<Option>> groups) {
  std::vector<Option> all;
  for (const std::vector<Option>& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

Option output_option(std::vector<std::string> formats) {
  std::string help = "Output format: " + formats.front() + " (default)";
  for (size_t i = 1; i < formats.size(); ++i) help += ", " + formats[i];
  return {.name = "--output",
          .value_name = "FORMAT",
          .help = help,
          .short_name = "-o",
          .choices = std::move(formats)};
}

void warn(const std::string& text) {
  fmt::print(stderr, "kubefront: warning: {}\n", text);
}

}  // namespace kubefront::cli
