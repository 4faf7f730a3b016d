#pragma once

#include "proxy/config/rule.h"

namespace kubefront::admin {

inline constexpr std::string_view kStateFile = "state.json";
inline constexpr std::string_view kSocketFile = "control.sock";

// A rule that a command has made. Times are Unix seconds.
struct CommandRule {
  bool operator==(const CommandRule&) const = default;

  config::Rule rule;
  std::string by;
  int64_t created = 0;
  int64_t expires = 0;  // 0 for never
};

// What operators have asked for, and what must outlive the process.
struct State {
  bool operator==(const State&) const = default;

  std::vector<CommandRule> rules;
  std::vector<std::string> drained;  // addresses
};

// These two throw std::exception.
std::string state_to_text(const State& state);
State parse_state(const std::string& text);

// A folder with no such file has an empty state. Throws Error if the file is damaged.
State load_state(const std::filesystem::path& state_dir);
// It is on the disk when this returns. Throws Error.
void save_state(const std::filesystem::path& state_dir, const State& state);

}  // namespace kubefront::admin
