#include <fmt/format.h>

#include "packaging/manual/manual.h"

namespace kubefront::manual {
namespace {

// Both scripts test the typed words against "NAME "*, so the longest name must come first; the
// program itself is the group with no name.
Commands most_specific_first(const Commands& commands) {
  Commands ordered(commands.rbegin(), commands.rend());
  ordered.push_back({.options = {{.name = "--version", .help = "Show the version"}}});
  for (cli::Command& command : ordered) {
    command.options.push_back({.name = "--help", .help = "Show help"});
  }
  return ordered;
}

std::string prefix_of(const cli::Command& command) {
  return command.name.empty() ? "" : command.name + ' ';
}

// The commands directly inside `group`, named by their last word.
Commands members(const cli::Command& group, const Commands& commands) {
  Commands found;
  const std::string prefix = prefix_of(group);
  for (cli::Command command : commands) {
    if (!command.name.starts_with(prefix)) continue;
    command.name.erase(0, prefix.size());
    if (command.name.find(' ') == std::string::npos) found.push_back(std::move(command));
  }
  return found;
}

bool takes_file(const cli::Option& option) {
  return option.value_name == "FILE" || (is_positional(option) && option.value_name != "BACKEND");
}

std::string bash_value(const cli::Option& option) {
  if (!option.choices.empty()) return fmt::format("-W '{}'", fmt::join(option.choices, " "));
  if (option.value_name == "DIR") return "-d";
  return takes_file(option) ? "-f" : "-W ''";
}

std::string bash_case(const cli::Command& command, const Commands& commands) {
  std::string words;
  std::string positional;
  std::string values;
  for (const cli::Command& member : members(command, commands)) words += member.name + ' ';
  for (const cli::Option& option : command.options) {
    if (is_positional(option)) {
      if (takes_file(option)) positional = "-f ";
      continue;
    }
    words += option.name + ' ';
    if (option.value_name.empty()) continue;
    values +=
        fmt::format("    {}{}{}) offer=({}) ;;\n", option.name,
                    option.short_name.empty() ? "" : " | ", option.short_name, bash_value(option));
  }
  return fmt::format(
      "  '{}'*)\n    case $previous in\n{}    *) offer=({}-W '{}') ;;\n    esac\n    ;;\n",
      prefix_of(command), values, positional, words);
}

std::string zsh_quoted(const std::string& text) {
  return "'" + replaced(text, "'", "'\\''") + "'";
}

std::string zsh_value(const cli::Option& option) {
  if (option.value_name.empty()) return "";
  std::string action = takes_file(option) ? "_files" : " ";
  if (option.value_name == "DIR") action = "_files -/";
  if (!option.choices.empty()) action = fmt::format("({})", fmt::join(option.choices, " "));
  return fmt::format(":{}:{}", replaced(option.value_name, ":", "\\:"), action);
}

std::string zsh_case(const cli::Command& command, const Commands& commands) {
  std::string text = fmt::format("'{}'*)\n", prefix_of(command));
  if (!command.run) {
    text += "  local -a members=(\n";
    for (const cli::Command& member : members(command, commands)) {
      text += fmt::format("    {}\n", zsh_quoted(member.name + ':' + member.summary));
    }
    return text + "  )\n  _describe command members\n  ;;\n";
  }
  const int depth = command.name.find(' ') == std::string::npos ? 1 : 2;
  text += fmt::format("  shift {0} words\n  ((CURRENT -= {0}))\n  _arguments", depth);
  for (const cli::Option& option : command.options) {
    const std::string help = '[' + replaced(option.help, "]", "\\]") + ']';
    for (const std::string& name : {option.name, option.short_name}) {
      if (name.empty()) continue;
      const std::string head = is_positional(option) ? "" : name + help;
      text += " \\\n    " + zsh_quoted((option.repeatable ? "*" : "") + head + zsh_value(option));
    }
  }
  return text + "\n  ;;\n";
}

}  // namespace

std::string bash_completion(const Commands& commands) {
  std::string cases;
  for (const cli::Command& command : most_specific_first(commands)) {
    cases += bash_case(command, commands);
  }
  return fmt::format(R"(# shellcheck shell=bash
_kubefront() {{
  local current=$2 previous=$3 offer
  case "${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{}  esac
  mapfile -t COMPREPLY < <(compgen "${{offer[@]}}" -- "$current")
  if [[ ${{offer[0]}} != -W ]]; then compopt -o filenames 2>/dev/null || true; fi
}}
complete -F _kubefront kubefront
)",
                     cases);
}

std::string zsh_completion(const Commands& commands) {
  std::string text = "#compdef kubefront\n\ncase \"${words[2,CURRENT-1]} \" in\n";
  for (const cli::Command& command : most_specific_first(commands)) {
    text += zsh_case(command, commands);
  }
  return text + "esac\n";
}

}  // namespace kubefront::manual
