#include "proxy/admin/history.h"

#include <algorithm>
#include <utility>

namespace kubefront::admin {
namespace {

// A backend that was removed and added again counts from zero.
History::Load growth(const History::Load& before, const History::Load& now) {
  if (now.started < before.started || now.failed < before.failed) return now;
  return {now.started - before.started, now.failed - before.failed, now.open};
}

}  // namespace

void History::add(const Report& report) {
  // After the clock is set back, older samples would lie in the future.
  if (!samples_.empty() && report.now < samples_.back().time) samples_.clear();
  if (!samples_.empty() && report.now == samples_.back().time) return;
  const int64_t previous_time = samples_.empty() ? report.started : samples_.back().time;
  Sample sample{report.now, std::max<int64_t>(report.now - previous_time, 1), {}};

  const bool passthrough = report.mode == "passthrough";
  Sample totals;
  for (const BackendReport& backend : report.backends) {
    const BackendStats& traffic = report.traffic(backend);
    const Load& total = totals.backends[backend.address] =
        passthrough ? Load{traffic.connections_opened, 0, traffic.open_tunnels}
                    : Load{traffic.requests, traffic.failures, traffic.open_watches};
    sample.backends[backend.address] = growth(previous_totals_.backends[backend.address], total);
  }
  const observe::Stats& stats = report.stats;
  const uint64_t unserved = stats.counts.of(observe::kConnectionsFailed);
  totals.local =
      passthrough ? Load{unserved, unserved} : Load{stats.local.requests, stats.local.failures};
  sample.local = growth(previous_totals_.local, totals.local);
  previous_totals_ = std::move(totals);
  samples_.push_back(std::move(sample));
  while (samples_.front().time < report.now - kSpanSeconds) samples_.pop_front();
}

uint64_t History::recent_requests(const std::string& address) const {
  uint64_t sum = 0;
  for (const Sample& sample : samples_) {
    if (sample.time <= samples_.back().time - 60) continue;
    for (const auto& [backend, load] : sample.backends) {
      if (address.empty() || backend == address) sum += load.started;
    }
  }
  return sum;
}

double History::recent_share(const std::string& address) const {
  const uint64_t all = recent_requests();
  return all == 0 ? 0 : static_cast<double>(recent_requests(address)) / static_cast<double>(all);
}

}  // namespace kubefront::admin
