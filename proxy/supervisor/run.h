#pragma once

#include <functional>

#include "proxy/config/config.h"
#include "proxy/process/hot_restart.h"

namespace kubefront::supervisor {

// Serves until SIGTERM, SIGINT or a binary upgrade. `load_config` is called at the start and on
// each SIGHUP, and throws Error for a bad file. Throws Error if the proxy cannot start.
void run(const std::function<config::Config()>& load_config);

// For any process that an upgrade may have started: the old one learns why `serve` has thrown.
void run_replaceably(const std::function<void(process::ParentProcess&)>& serve);

}  // namespace kubefront::supervisor
