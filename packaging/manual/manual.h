#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "commands/cli/command.h"

// Documents that the build derives from the table of commands.
namespace kubefront::manual {

using Commands = std::vector<cli::Command>;

// Fills @VERSION@ and @COMMANDS@ into the template.
std::string man_page(const std::string& page_template, const Commands& commands);
std::string bash_completion(const Commands& commands);
std::string zsh_completion(const Commands& commands);

inline bool is_positional(const cli::Option& option) {
  return !option.name.starts_with('-');
}

inline std::string replaced(std::string text, std::string_view old, std::string_view fresh) {
  for (size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += fresh.size()) {
    text.replace(at, old.size(), fresh);
  }
  return text;
}

}  // namespace kubefront::manual
