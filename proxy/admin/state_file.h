#pragma once

#include <filesystem>

#include "proxy/admin/ledger.h"

namespace kubefront::admin {

inline constexpr std::string_view kStateFile = "state.json";
inline constexpr std::string_view kSocketFile = "control.sock";

// What must outlive the process.
struct State {
  bool operator==(const State&) const = default;

  Ledger ledger;
  std::vector<std::string> peers;  // the addresses of those that the configuration does not name
};

// A folder with no such file has an empty state. Throws Error if the file is damaged.
State load_state(const std::filesystem::path& state_dir);
// It is on the disk when this returns. Throws Error.
void save_state(const std::filesystem::path& state_dir, const State& state);

}  // namespace kubefront::admin
