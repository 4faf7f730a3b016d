#include "proxy/upstream/host.h"

#include "proxy/net/socket.h"

namespace kubefront::upstream {
namespace {

size_t index_of(PoolKey key) {
  return static_cast<size_t>(key.credential) * PoolKey::kKindCount + static_cast<size_t>(key.kind);
}

}  // namespace

void ActiveRequest::attach(Host& host, Work work) {
  detach();
  host_ = &host;
  work_ = work;
  ++host.load_[static_cast<size_t>(work)];
  if (work == Work::kTunnel) ++host.status_.backend->tunnels;
  host.active_.push_back(*this);
}

void ActiveRequest::detach() {
  if (host_ == nullptr) return;
  if (work_ == Work::kTunnel) --host_->status_.backend->tunnels;
  --std::exchange(host_, nullptr)->load_[static_cast<size_t>(work_)];
  unlink();
}

Host::Host(Connector& connector, Counts& counts, BackendStatus status, unsigned slot)
    : connector_(connector),
      counts_(counts),
      status_(std::move(status)),
      interrupted_at_(connector.loop().now()),
      slot_(slot) {}

BackendStats Host::stats() const {
  BackendStats stats = stats_;
  stats.open_requests = load(Work::kRequest) + load(Work::kLog);
  stats.open_watches = load(Work::kWatch);
  stats.open_tunnels = load(Work::kTunnel);
  return stats;
}

size_t Host::compared_load(Work work) const {
  return work == Work::kTunnel ? status_.backend->tunnels.load() : load(work);
}

void Host::serve(PoolKey key, PendingRequest& request) {
  std::unique_ptr<ConnectionPool>& found = pools_[index_of(key)];
  if (!found) found = std::make_unique<ConnectionPool>(connector_, *this, key);
  found->serve(request);
}

bool Host::takes_its_turn(double share) {
  if ((earned_turns_ += share) < 1) return false;
  earned_turns_ -= 1;
  return true;
}

template <class Visit>
void Host::for_each_connection(const Visit& visit) {
  for (const std::unique_ptr<ConnectionPool>& pool : pools_) {
    if (pool) pool->for_each_connection(visit);
  }
}

void Host::update(const BackendStatus& status) {
  const BackendStatus before = std::exchange(status_, status);
  // An address that was removed and added again has a new Backend.
  if (status.backend != before.backend) status.backend->tunnels += load(Work::kTunnel);
  if (status.run != before.run || status.backend != before.backend)
    interrupted_at_ = connector_.loop().now();
  if (status.usable && !before.usable) {
    trouble_until_ = kLongAgo;
    weight().forget();
  }
  // A host that rebooted resets our old connections only when we send on them.
  if (status.down && !before.down)
    for_each_connection([](UpstreamConnection& connection) { connection.ping(); });
}

void Host::sweep() {
  weight().forget_if_stale(connector_.loop().now());
  for (const std::unique_ptr<ConnectionPool>& pool : pools_) {
    if (pool) pool->sweep();
  }
  if (!status_.evacuate) return;
  if (status_.evacuate == MoveReason::kConnectionLost) close_connections("the backend is dead");
  evict(*status_.evacuate);
}

void Host::evict(MoveReason reason) {
  visit_each(active_, [&](ActiveRequest& request) { request.on_eviction(reason); });
}

void Host::retire_connections() {
  for_each_connection([](UpstreamConnection& connection) { connection.retire(); });
}

void Host::close_connections(std::string_view reason) {
  for_each_connection([&](UpstreamConnection& connection) { connection.close(reason); });
}

void Host::note_trouble() {
  trouble_until_ = connector_.loop().now() + 500ms;
}

void Host::note_dial_failure(int error) {
  net::out_of_descriptors(error) ? counts_.add(config::kRefusals, config::Limit::kDescriptors)
                                 : note_trouble();
}

}  // namespace kubefront::upstream
