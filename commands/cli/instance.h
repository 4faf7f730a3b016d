#pragma once

#include <filesystem>
#include <optional>

#include "commands/cli/command.h"
#include "proxy/base/descriptor.h"
#include "proxy/config/config.h"

namespace kubefront::cli {

// The running kubefront that a command is meant for.
class Instance {
 public:
  // --config, --state-dir and --admin, which the constructor reads.
  static std::vector<Option> options();

  // Throws Error.
  explicit Instance(const Arguments& arguments);
  explicit Instance(const config::Config& config) { use_config(config); }
  // Even if the file has since been given a mistake, or another `state_dir`.
  static Instance that_runs_with(const std::filesystem::path& config_file);

  // It runs, but only root and its own user, on its own host, may use its control socket.
  class Forbidden : public Error {
   public:
    using Error::Error;
  };

  // To its control socket. Looks afresh each time, since a restart can move it. Throws Error.
  Descriptor connect() const;
  // What its admin listener tells anyone. Throws Error.
  std::string read_public(const std::string& path) const;
  bool has_admin_listener() const { return admin_.has_value(); }
  // Empty unless it was named by --cluster.
  const std::string& cluster() const { return cluster_; }

 private:
  Instance() = default;

  void use_config(const config::Config& config);
  void use_defaults();
  Descriptor connect_in_runtime_folder() const;
  Descriptor connect_by_admin_listener() const;

  std::string cluster_;
  // The first of these that is set leads to the socket.
  std::filesystem::path state_dir_;
  std::optional<std::filesystem::path> config_file_;  // empty for an instance that has none
  std::optional<files::HostPort> admin_;
};

}  // namespace kubefront::cli
