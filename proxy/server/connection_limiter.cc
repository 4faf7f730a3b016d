#include "proxy/server/connection_limiter.h"

#include <sys/resource.h>

#include "proxy/process/host.h"

namespace kubefront::server {

ConnectionLimiter::ConnectionLimiter(const config::Config& config, size_t workers)
    : config_(config), by_worker_(workers) {
  // The largest cluster that Kubernetes supports, with a kubelet and a kube-proxy on each node.
  constexpr size_t kLargestCluster = 10000;
  const size_t descriptors = process::raise_descriptor_limit();
  read_descriptor_limit();
  if (descriptor_room_ < std::min(kLargestCluster, config.limits.connections)) {
    log::warning("the descriptor limit is low; raise it with LimitNOFILE or ulimit -n",
                 {{"descriptors", std::to_string(descriptors)},
                  {"client_connections", std::to_string(descriptor_room_)}});
  }
}

// Clients may not take the descriptors that backend connections and health checks need.
void ConnectionLimiter::read_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const size_t reserve = std::min<size_t>(limit.rlim_cur / 2, 64 + limit.rlim_cur / 8);
  descriptor_room_ =
      (limit.rlim_cur - reserve) / (config_.mode == config::Mode::kPassthrough ? 2 : 1);
}

void ConnectionLimiter::note_out_of_descriptors() {
  refusals_.add(config::Limit::kDescriptors);
  log::warning("refused a connection for want of descriptors; raise LimitNOFILE or ulimit -n");
}

ConnectionLimiter::Permit::~Permit() {
  const std::lock_guard lock(limiter_.mutex_);
  --limiter_.open_;
  --limiter_.by_worker_[worker_];
  if (!ip_.empty() && --limiter_.by_address_[ip_] == 0) limiter_.by_address_.erase(ip_);
}

bool ConnectionLimiter::Permit::assign_address(const std::string& ip, size_t limit) {
  const std::lock_guard lock(limiter_.mutex_);
  size_t& count = limiter_.by_address_[ip];
  if (count >= limit) return false;
  ++count;
  ip_ = ip;
  return true;
}

std::unique_ptr<ConnectionLimiter::Permit> ConnectionLimiter::admit(const net::Address& peer) {
  const std::lock_guard lock(mutex_);
  if (open_ >= config_.limits.connections) {
    refusals_.add(config::Limit::kConnections);
    log::warning("refused a connection: limits.connections is reached", {{"client", peer.ip()}});
    return nullptr;
  }
  if (open_ >= descriptor_room_) {
    note_out_of_descriptors();
    return nullptr;
  }
  // Ties go round, or short connections that come one at a time would all meet one worker.
  size_t worker = admitted_++ % by_worker_.size();
  for (size_t other = 0; other < by_worker_.size(); ++other) {
    if (by_worker_[other] < by_worker_[worker]) worker = other;
  }
  ++open_;
  ++by_worker_[worker];
  return std::make_unique<Permit>(*this, worker);
}

size_t ConnectionLimiter::open() const {
  const std::lock_guard lock(mutex_);
  return open_;
}

uint64_t ConnectionLimiter::opened_and_closed() const {
  const std::lock_guard lock(mutex_);
  return 2 * admitted_ - open_;
}

std::vector<size_t> ConnectionLimiter::by_worker() const {
  const std::lock_guard lock(mutex_);
  return by_worker_;
}

}  // namespace kubefront::server
