#pragma once

#include "proxy/server/worker_pool.h"

namespace kubefront::supervisor {

// Tells systemd that the process is alive, but only while every thread that serves clients is.
class Watchdog {
 public:
  // `loop` is the main thread's.
  Watchdog(net::Loop& loop, server::WorkerPool& workers) : loop_(loop), workers_(workers) {}

  // Call every second. systemd hears of it if all workers have answered since the last time.
  void check();

 private:
  net::Loop& loop_;
  server::WorkerPool& workers_;
  size_t awaited_ = 0;
};

}  // namespace kubefront::supervisor
