#include "proxy/supervisor/run.h"

#include "proxy/supervisor/supervisor.h"

namespace kubefront::supervisor {

void run(const std::function<config::Config()>& load_config) {
  struct FlushLog {
    ~FlushLog() { log::flush(); }
  } const flush_on_exit;
  process::ParentProcess parent;
  try {
    Supervisor(load_config, parent).run();
  } catch (const std::exception& error) {
    parent.report_failure(error.what());
    throw;
  }
}

}  // namespace kubefront::supervisor
