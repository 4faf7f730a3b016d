#include "proxy/supervisor/watchdog.h"

#include "proxy/process/host.h"

namespace kubefront::supervisor {

// WATCHDOG_USEC and WATCHDOG_PID are not read, since an upgraded process inherits stale ones.
void Watchdog::check() {
  if (awaited_ > 0 || !process::is_under_systemd()) return;
  process::notify_systemd("WATCHDOG=1");
  awaited_ = workers_.size();
  for (const auto& worker : workers_) worker->ping([this] { loop_.post([this] { --awaited_; }); });
}

}  // namespace kubefront::supervisor
