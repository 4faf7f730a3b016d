#include "proxy/supervisor/run.h"

#include "proxy/supervisor/supervisor.h"

namespace kubefront::supervisor {

void run_replaceably(const std::function<void(process::ParentProcess&)>& serve) {
  struct FlushLog {
    ~FlushLog() { log::flush(); }
  } const flush_on_exit;
  process::ParentProcess parent;
  try {
    serve(parent);
  } catch (const std::exception& error) {
    parent.report_failure(error.what());
    throw;
  }
}

void run(const std::function<config::Config()>& load_config) {
  run_replaceably([&](process::ParentProcess& parent) { Supervisor(load_config, parent).run(); });
}

}  // namespace kubefront::supervisor
