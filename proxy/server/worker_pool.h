#pragma once

#include "proxy/server/worker.h"

namespace kubefront::server {

// The workers, as the main thread sees them: it deals connections out and gathers counters in.
class WorkerPool {
 public:
  // `loop` is the main thread's.
  WorkerPool(net::Loop& loop, const config::Config& config,
             const cluster::CredentialsPtr& credentials);

  void serve(Descriptor socket, const net::Address& peer);
  // Calls back on the main thread, with the sum over all workers.
  void gather_stats(std::function<void(observe::Stats)> receive);

  auto begin() const { return workers_.begin(); }
  auto end() const { return workers_.end(); }
  size_t size() const { return workers_.size(); }
  ConnectionLimiter& limiter() { return limiter_; }

 private:
  net::Loop& loop_;
  ConnectionLimiter limiter_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace kubefront::server
