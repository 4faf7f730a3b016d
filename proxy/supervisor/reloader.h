#pragma once

#include <functional>
#include <optional>

#include "proxy/supervisor/runtime.h"

namespace kubefront::supervisor {

// Reloads the configuration. The files are read on another thread, and everything that can fail
// comes before any change, so a slow disk delays nobody and a bad file changes nothing.
class Reloader {
 public:
  using LoadConfig = std::function<config::Config()>;

  // Also sets the log up. Throws Error.
  static config::Config load_first(const LoadConfig& load_config);

  Reloader(Runtime& runtime, const LoadConfig& load_config)
      : runtime_(runtime), load_config_(load_config) {}

  struct Result {
    std::string problem;             // empty if the files are sound
    bool needs_new_process = false;  // so nothing has been applied
  };
  // One at a time.
  void reload(std::function<void(const Result&)> done);

 private:
  struct Files {
    config::Config config;
    cluster::PkiFolderPtr pki;
    std::optional<admin::State> state;  // of a `state_dir` that is new
    Descriptor access_log;
  };

  void apply(Files& next);

  Runtime& runtime_;
  const LoadConfig& load_config_;
};

}  // namespace kubefront::supervisor
