#pragma once

#include "proxy/admit/enforcer.h"
#include "proxy/server/worker.h"

namespace kubefront::server {

// The workers, as the main thread sees them: it deals connections out and gathers counters in.
class WorkerPool final : public admit::Enforcer {
 public:
  using OnPeer = std::function<void(net::Transport::Parts, const std::string& ip)>;

  // `loop` is the main thread's, and `on_peer` is called there.
  WorkerPool(net::Loop& loop, const config::Config& config, const route::KeyringPtr& keyring,
             OnPeer on_peer);
  ~WorkerPool();

  void serve(Descriptor socket, const net::Address& peer);
  void set_rules(const admit::RuleSetPtr& rules, std::function<void()> done) override;
  void measure(const config::Match& match, std::function<void(admit::Impact)> receive) override;
  // Calls back on the main thread, with the sum over all workers.
  void gather_stats(std::function<void(observe::Stats)> receive);
  // Calls back on the main thread, with the traffic until now and the open requests.
  using SnapshotPtr = std::shared_ptr<observe::CallerSnapshot>;
  void gather_callers(observe::Grouping grouping, std::function<void(SnapshotPtr)> receive);

  auto begin() const { return workers_.begin(); }
  auto end() const { return workers_.end(); }
  size_t size() const { return workers_.size(); }
  ConnectionLimiter& limiter() { return shared_.connections; }
  pipeline::Shared& shared() { return shared_.pipeline; }

 private:
  template <class Sum, class Ask>
  void gather(Sum start, const Ask& ask, std::function<void(Sum)> receive);
  void add_open_requests(size_t worker, const SnapshotPtr& snapshot,
                         const std::function<void(SnapshotPtr)>& receive);

  net::Loop& loop_;
  Shared shared_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace kubefront::server
