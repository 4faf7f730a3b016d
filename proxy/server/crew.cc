#include "proxy/server/crew.h"

#include <malloc.h>
#include <sys/resource.h>

#include "proxy/base/log.h"
#include "proxy/process/host.h"

namespace kubefront::server {
namespace {

// The largest cluster that Kubernetes supports, with a kubelet and a kube-proxy on each node.
constexpr size_t kLargestCluster = 10000;

}  // namespace

Crew::Crew(net::Loop& loop, const config::Config& config,
           const std::shared_ptr<const Credentials>& credentials)
    : loop_(loop),
      config_(config),
      worker_count_(config.workers > 0 ? config.workers : process::usable_cpus()),
      ledger_(worker_count_) {
  const size_t descriptors = process::raise_descriptor_limit();
  measure_descriptor_room();
  if (descriptor_room_ < std::min(kLargestCluster, config.limits.connections)) {
    log::warning("the descriptor limit is low; raise it with LimitNOFILE or ulimit -n",
                 {{"descriptors", std::to_string(descriptors)},
                  {"client_connections", std::to_string(descriptor_room_)}});
  }
  for (size_t i = 0; i < worker_count_; ++i) {
    workers_.push_back(std::make_unique<Worker>(config, credentials, worker_count_));
  }
}

// Clients may not take the descriptors that backend connections and health checks need.
void Crew::measure_descriptor_room() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const size_t reserve = std::min<size_t>(limit.rlim_cur / 2, 64 + limit.rlim_cur / 8);
  descriptor_room_ =
      (limit.rlim_cur - reserve) / (config_.mode == config::Mode::kPassthrough ? 2 : 1);
}

void Crew::serve(Descriptor socket, const net::Address& peer) {
  TicketPtr ticket = ledger_.admit(std::min(descriptor_room_, config_.limits.connections));
  if (ticket) {
    Worker& worker = *workers_[ticket->worker()];
    worker.serve(std::move(socket), std::move(ticket), peer);
  } else if (descriptor_room_ < config_.limits.connections) {
    note_out_of_descriptors();
  } else {
    refusals_.add(observe::Limit::kConnections);
    log::warning("refused a connection: limits.connections is reached", {{"client", peer.ip()}});
  }
}

void Crew::note_out_of_descriptors() {
  refusals_.add(observe::Limit::kDescriptors);
  log::warning("refused a connection for want of descriptors; raise LimitNOFILE or ulimit -n");
}

void Crew::gather_stats(std::function<void(observe::Stats)> receive) {
  struct Gathering {
    observe::Stats sum;
    size_t awaited;
    std::function<void(observe::Stats)> receive;
  };
  auto gathering =
      std::make_shared<Gathering>(Gathering{{.refusals = refusals_}, size(), std::move(receive)});
  for (const std::unique_ptr<Worker>& worker : workers_) {
    worker->copy_stats([&loop = loop_, gathering](const observe::Stats& stats) {
      loop.post([gathering, stats] {
        gathering->sum.merge(stats);
        if (--gathering->awaited == 0)
          std::exchange(gathering->receive, {})(std::move(gathering->sum));
      });
    });
  }
}

void Crew::tend() {
  measure_descriptor_room();
  // Handshakes and closed connections leave holes in the heap, which malloc would keep.
  constexpr uint64_t kChurn = 200;
  const uint64_t churn = ledger_.opened_and_closed();
  if (churn - churn_at_last_trim_ >= kChurn) {
    churn_at_last_trim_ = churn;
    trim_until_ = loop_.now() + 25s;  // backend connections and pooled buffers go later
  }
  if (loop_.now() < next_trim_ || loop_.now() > trim_until_) return;
  next_trim_ = loop_.now() + 2s;
  malloc_trim(0);
}

}  // namespace kubefront::server
