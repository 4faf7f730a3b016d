#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/config/config.h"

namespace kubefront::config {

// The command line, as typed. Each flag that is given replaces the file's key.
struct Flags {
  std::optional<std::filesystem::path> config;
  std::vector<std::string> backends;
  std::vector<std::string> listen;
  std::optional<std::string> pki;
  std::optional<std::string> admin;
  std::optional<std::string> mode;
  std::optional<std::string> workers;
  std::optional<std::string> state_dir;
};

// Reads no file but `flags.config`, and the certificates that its rules name. Throws Error, with
// the file and line or the flag at fault.
Config load(const Flags& flags);

// Only the keys that say where the instance is, so that no other mistake takes its clients away.
// Throws Error.
Config load_for_router(const std::filesystem::path& file);

// As load(), with `text` for the content of `flags.config`.
Config parse(std::string_view text, const Flags& flags);

}  // namespace kubefront::config
