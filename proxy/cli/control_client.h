#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "proxy/cli/command.h"

namespace kubefront::cli {

// Talks to the control socket of a running proxy. Every call throws Error if that fails.
class ControlClient {
 public:
  using Json = nlohmann::ordered_json;

  // `--state-dir`, which the constructor reads.
  static Option option();
  explicit ControlClient(const Arguments& arguments);

  Json rules() const { return call("GET", "/rules"); }
  // See server::ControlServer.
  Json change(const std::string& method, Json change) const;

 private:
  Json call(const std::string& method, const std::string& target) const;
  Error cannot_connect(int error) const;

  std::filesystem::path state_dir_;
};

}  // namespace kubefront::cli
