#include "proxy/route/cluster_view.h"

#include <algorithm>

namespace kubefront::route {
namespace {

using upstream::BackendStatus;
using upstream::MoveReason;

// A watch that is busy proves its position within the first; bookmarks come by themselves within
// the second.
constexpr Duration kRefreshAfter = 500ms;
constexpr Duration kRefreshUntil = 2min;

const std::string& label_of(const BackendStatus& status) {
  return status.backend->label();
}

}  // namespace

ClusterView::ClusterView(upstream::Connector& connector, Shared& shared)
    : connector_(connector),
      balancer_(loop(), config().health, shared.views++),
      pacer_(loop(), shared.pace) {}

void ClusterView::update(const upstream::BackendSet& set) {
  versions_differ_ = set.versions_differ;
  if (std::ranges::any_of(set.backends, &BackendStatus::usable)) {
    outage_began_.reset();
  } else if (!outage_began_) {
    outage_began_ = loop().now();
  }
  for (const auto& host : hosts_) {
    const auto listed = std::ranges::find(set.backends, host->label(), label_of);
    host->update(listed != set.backends.end() ? *listed
                                              : BackendStatus{.backend = host->status().backend,
                                                              .evacuate = MoveReason::kRemoved});
  }
  for (const BackendStatus& status : set.backends) {
    if (host_of(*status.backend) != nullptr) continue;
    hosts_.push_back(std::make_unique<Host>(connector_, counts_, status, free_slot()));
  }
  // Only now, so that what is evicted sees every backend's new status.
  for (const auto& host : hosts_) {
    if (host->status().evacuate) host->sweep();
  }
}

unsigned ClusterView::free_slot() const {
  unsigned slot = 0;
  while (std::ranges::count(hosts_, slot, &Host::slot) > 0) ++slot;
  return slot;
}

// The apiserver checks our certificate's dates on every request, so none may start on an old one.
void ClusterView::use_tls(std::shared_ptr<const upstream::BackendTls> tls) {
  if (connector_.uses(tls)) return;
  connector_.set_tls(std::move(tls));
  for (const auto& host : hosts_) {
    host->retire_connections();
    host->evict(MoveReason::kCredentialsChanged);
  }
}

void ClusterView::sweep() {
  const TimePoint now = loop().now();
  for (const auto& host : hosts_) {
    host->sweep();
    if (host->refusals().any() && !shutting_down_) host->evict(MoveReason::kLagging);
    const std::optional<TimePoint> history = history_elsewhere(*host);
    if (shutting_down_) {
      host->evict(MoveReason::kStopping);
    } else if (history && host->status().usable && now - *history > kRefreshAfter &&
               now - *history < kRefreshUntil) {
      host->evict(MoveReason::kRefresh);
    }
  }
  for (std::unique_ptr<Host>& host : hosts_) {
    if (host->status().evacuate != MoveReason::kRemoved || !host->idle()) continue;
    host->retire_connections();
    host->close_connections("the backend was removed");
    loop().dispose(std::move(host));
  }
  std::erase(hosts_, nullptr);
}

Host* ClusterView::host_in(unsigned slot) const {
  const auto host = std::ranges::find_if(
      hosts_, [slot](const auto& each) { return each && each->slot() == slot; });
  return host != hosts_.end() ? host->get() : nullptr;
}

Host* ClusterView::host_of(const upstream::Backend& backend) const {
  const auto host = std::ranges::find(hosts_, backend.label(), &Host::label);
  return host != hosts_.end() ? host->get() : nullptr;
}

bool ClusterView::can_serve(unsigned slot) const {
  const Host* host = host_in(slot);
  return host != nullptr && host->status().usable && !host->in_trouble();
}

bool ClusterView::was_interrupted(unsigned slot, TimePoint time) const {
  const Host* host = host_in(slot);
  return host == nullptr || host->interrupted_at() > time;
}

bool ClusterView::has_other_than(const Host& host) const {
  return std::ranges::any_of(
      hosts_, [&](const auto& other) { return other.get() != &host && other->status().usable; });
}

std::optional<TimePoint> ClusterView::history_elsewhere(const Host& host) const {
  TimePoint earliest = TimePoint::max();
  for (const std::unique_ptr<Host>& other : hosts_) {
    if (other.get() != &host && other->status().usable) {
      earliest = std::min(earliest, other->status().restarted_at);
    }
  }
  if (earliest == TimePoint::max() || earliest == kLongAgo) return std::nullopt;
  return earliest;
}

}  // namespace kubefront::route
