#include "proxy/server/run.h"

#include "proxy/server/supervisor.h"

namespace kubefront::server {

void run(const std::function<config::Config()>& load_config) {
  struct FlushLog {
    ~FlushLog() { log::flush(); }
  } const flush_on_exit;
  process::ParentProcess parent;
  Supervisor(load_config, parent).run();
}

}  // namespace kubefront::server
