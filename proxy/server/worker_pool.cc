#include "proxy/server/worker_pool.h"

#include "proxy/process/host.h"

namespace kubefront::server {

WorkerPool::WorkerPool(net::Loop& loop, const config::Config& config,
                       const route::KeyringPtr& keyring, OnPeer on_peer)
    : loop_(loop), shared_(config, config.workers > 0 ? config.workers : process::usable_cpus()) {
  shared_.on_peer = [&loop, on_peer = std::move(on_peer)](net::Transport::Parts connection,
                                                          const std::string& ip) {
    // std::function needs something that it can copy.
    loop.post(
        [on_peer, ip, moved = std::make_shared<net::Transport::Parts>(std::move(connection))] {
          on_peer(std::move(*moved), ip);
        });
  };
  const size_t count = limiter().by_worker().size();
  while (size() < count) workers_.push_back(std::make_unique<Worker>(config, keyring, shared_));
}

// Workers post to each other's loops, so all stop before any is destroyed.
WorkerPool::~WorkerPool() {
  for (const std::unique_ptr<Worker>& worker : workers_) worker->stop();
}

void WorkerPool::serve(Descriptor socket, const net::Address& peer) {
  if (PermitPtr permit = limiter().admit(peer)) {
    Worker& worker = *workers_[permit->worker()];
    worker.serve(std::move(socket), std::move(permit), peer);
  }
}

template <class Sum, class Ask>
void WorkerPool::gather(Sum start, const Ask& ask, std::function<void(Sum)> receive) {
  struct Gathering {
    Sum sum;
    size_t awaited;
    std::function<void(Sum)> receive;
  };
  auto gathering =
      std::make_shared<Gathering>(Gathering{std::move(start), size(), std::move(receive)});
  for (const std::unique_ptr<Worker>& worker : workers_) {
    ask(*worker, [&loop = loop_, gathering](const Sum& part) {
      loop.post([gathering, part] {
        gathering->sum.merge(part);
        if (--gathering->awaited == 0)
          std::exchange(gathering->receive, {})(std::move(gathering->sum));
      });
    });
  }
}

void WorkerPool::gather_stats(std::function<void(observe::Stats)> receive) {
  gather<observe::Stats>({.counts = limiter().counts()}, std::mem_fn(&Worker::copy_stats),
                         [this, receive = std::move(receive)](observe::Stats sum) {
                           sum.counts.add(
                               watch::kSharedWatches,
                               static_cast<int64_t>(shared().sharing.topics.count_shared()));
                           receive(std::move(sum));
                         });
}

void WorkerPool::set_rules(const admit::RuleSetPtr& rules, std::function<void()> done) {
  struct Nothing {
    void merge(const Nothing& /*other*/) {}
  };
  gather<Nothing>(
      {}, [&](Worker& worker, const auto& take) { worker.set_rules(rules, [take] { take({}); }); },
      [done = std::move(done)](Nothing /*sum*/) { done(); });
}

void WorkerPool::measure(const config::Match& match, std::function<void(admit::Impact)> receive) {
  gather(
      admit::Impact(), [&](Worker& worker, const auto& take) { worker.measure(match, take); },
      std::move(receive));
}

void WorkerPool::gather_callers(observe::Grouping grouping,
                                std::function<void(SnapshotPtr)> receive) {
  // That makes each worker hand in its traffic.
  gather_stats([this, grouping, receive = std::move(receive)](const observe::Stats& /*sum*/) {
    add_open_requests(
        0,
        std::make_shared<observe::CallerSnapshot>(shared().callers.snapshot(grouping, loop_.now())),
        receive);
  });
}

// One worker after another, so the snapshot needs no lock.
void WorkerPool::add_open_requests(size_t worker, const SnapshotPtr& snapshot,
                                   const std::function<void(SnapshotPtr)>& receive) {
  if (worker == size()) return receive(snapshot);
  workers_[worker]->add_open_requests(snapshot, [this, worker, snapshot, receive] {
    loop_.post(
        [this, worker, snapshot, receive] { add_open_requests(worker + 1, snapshot, receive); });
  });
}

}  // namespace kubefront::server
