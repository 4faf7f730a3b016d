#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "proxy/server/worker.h"

namespace kubefront::server {

// The workers, as the main thread sees them: it deals connections out and gathers counters in.
class Crew {
 public:
  // `loop` is the main thread's.
  Crew(net::Loop& loop, const config::Config& config,
       const std::shared_ptr<const Credentials>& credentials);

  void serve(Descriptor socket, const net::Address& peer);
  void note_out_of_descriptors();
  // Calls back on the main thread, with the sum over all workers.
  void gather_stats(std::function<void(observe::Stats)> receive);
  // Call about once a second.
  void tend();

  template <class Visit>
  void for_each_worker(const Visit& visit) {
    for (const std::unique_ptr<Worker>& worker : workers_) visit(*worker);
  }

  size_t size() const { return workers_.size(); }
  const Ledger& ledger() const { return ledger_; }

 private:
  void measure_descriptor_room();

  net::Loop& loop_;
  const config::Config& config_;
  size_t worker_count_;
  Ledger ledger_;
  observe::Counters<observe::Limit> refusals_;
  size_t descriptor_room_ = 0;  // in client connections
  uint64_t churn_at_last_trim_ = 0;
  TimePoint next_trim_ = kLongAgo;
  TimePoint trim_until_ = kLongAgo;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace kubefront::server
