#include "proxy/upstream/pool.h"

#include "proxy/net/socket.h"

namespace kubefront::upstream {

void Claim::claim(Pool& pool, Work work) {
  release();
  pool_ = &pool;
  work_ = work;
  ++pool.load(work);
  if (work == Work::kTunnel) ++pool.standing_.backend->tunnels;
  pool.claims_.push_back(*this);
}

void Claim::release() {
  if (pool_ == nullptr) return;
  if (work_ == Work::kTunnel) --pool_->standing_.backend->tunnels;
  --std::exchange(pool_, nullptr)->load(work_);
  unlink();
}

Pool::Pool(const Environment& environment, observe::Stats& stats, Standing standing, unsigned slot)
    : environment_(environment),
      worker_stats_(stats),
      stats_(stats.backends[standing.backend->label()]),
      standing_(std::move(standing)),
      slot_(slot) {}

size_t& Pool::load(Work work) {
  return work == Work::kRequest ? stats_.open_requests
         : work == Work::kWatch ? stats_.open_watches
                                : stats_.open_tunnels;
}

size_t Pool::weight_of(Work work) {
  return work == Work::kTunnel ? standing_.backend->tunnels.load() : load(work);
}

void Pool::serve(LaneId lane, Waiter& waiter) {
  std::unique_ptr<Lane>& found = lanes_[static_cast<size_t>(lane.credential) * LaneId::kKindCount +
                                        static_cast<size_t>(lane.kind)];
  if (!found) found = std::make_unique<Lane>(environment_, *this, lane);
  found->serve(waiter);
}

template <class Visit>
void Pool::for_each_link(const Visit& visit) {
  for (const std::unique_ptr<Lane>& lane : lanes_) {
    if (lane) lane->for_each_link(visit);
  }
}

void Pool::update(const Standing& standing) {
  const Standing before = std::exchange(standing_, standing);
  // An address that was removed and added again has a new Backend.
  if (standing.backend != before.backend) standing.backend->tunnels += stats_.open_tunnels;
  if (standing.usable && !before.usable) {
    trouble_until_ = kLongAgo;
    reputation_ = {};
  }
  // A host that rebooted resets our old connections only when we send on them.
  if (standing.down && !before.down) for_each_link([](Link& link) { link.ping(); });
}

void Pool::sweep() {
  for (const std::unique_ptr<Lane>& lane : lanes_) {
    if (lane) lane->sweep();
  }
  if (!standing_.evacuate) return;
  if (standing_.evacuate == observe::MoveReason::kConnectionLost)
    close_links("the backend is dead");
  evict(*standing_.evacuate);
}

void Pool::evict(observe::MoveReason reason) {
  visit_each(claims_, [&](Claim& claim) { claim.on_eviction(reason); });
}

void Pool::retire_links() {
  for_each_link([](Link& link) { link.retire(); });
}

void Pool::close_links(std::string_view reason) {
  for_each_link([&](Link& link) { link.close(reason); });
}

void Pool::note_trouble() {
  trouble_until_ = environment_.loop.now() + 500ms;
}

void Pool::note_dial_failure(int error) {
  if (net::out_of_descriptors(error)) worker_stats_.refusals.add(observe::Limit::kDescriptors);
  note_trouble();
}

}  // namespace kubefront::upstream
