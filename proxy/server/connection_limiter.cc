#include "proxy/server/connection_limiter.h"

#include "proxy/net/descriptor_budget.h"
#include "proxy/process/host.h"

namespace kubefront::server {
namespace {

// In passthrough each client needs a second descriptor, for its backend.
size_t room_for_clients(config::Mode mode) {
  return net::descriptor_ceiling(net::DescriptorUse::kClient) /
         (mode == config::Mode::kPassthrough ? 2 : 1);
}

}  // namespace

ConnectionLimiter::ConnectionLimiter(const config::Config& config, size_t workers)
    : config_(config), by_worker_(workers) {
  // The largest cluster that Kubernetes supports, with a kubelet and a kube-proxy on each node.
  constexpr size_t kLargestCluster = 10000;
  const size_t descriptors = process::raise_descriptor_limit();
  net::read_descriptor_limit();
  const size_t room = room_for_clients(config.mode);
  if (room < std::min(kLargestCluster, config.limits.connections)) {
    log::warning("the descriptor limit is low; raise it with LimitNOFILE or ulimit -n",
                 {{"descriptors", std::to_string(descriptors)},
                  {"client_connections", std::to_string(room)}});
  }
}

bool ConnectionLimiter::has_descriptor() const {
  return open_ < room_for_clients(config_.mode) &&
         net::has_descriptor_for(net::DescriptorUse::kClient);
}

bool ConnectionLimiter::is_nearly_full(size_t connection_limit) const {
  return open_ > connection_limit - connection_limit / 8 ||
         !net::has_descriptor_for(net::DescriptorUse::kOptional);
}

// If the workers find nobody to close, the limit is simply too low.
bool ConnectionLimiter::is_making_room(TimePoint now) {
  constexpr Duration kPatience = 4s;
  if (open_ < config_.limits.connections && has_descriptor()) {
    full_since_.reset();
    return false;
  }
  if (!full_since_) full_since_ = now;
  return config_.mode == config::Mode::kTerminate &&
         now - std::max(*full_since_, room_expected_at_.load()) < kPatience;
}

void ConnectionLimiter::note_out_of_descriptors() {
  counts_.add(config::kRefusals, config::Limit::kDescriptors);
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
    counts_.add(config::kRefusals, config::Limit::kConnections);
    log::warning("refused a connection: limits.connections is reached", {{"client", peer.ip()}});
    return nullptr;
  }
  // Workers open descriptors all the time. One that was let in a moment ago does not pay for that.
  if (full_since_ && !has_descriptor()) {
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
  return std::make_unique<Permit>(*this, worker, admitted_);
}

std::vector<size_t> ConnectionLimiter::by_worker() const {
  const std::lock_guard lock(mutex_);
  return by_worker_;
}

}  // namespace kubefront::server
