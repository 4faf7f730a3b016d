#include "proxy/observe/caller_table.h"

#include <cmath>

namespace kubefront::observe {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double kFadePerEpoch = 0.9;

}  // namespace

void CallerSnapshot::add_open(const request::RequestInfo& request) {
  const Source source = Source::of(request);
  const SourceKeys keys(source);
  Traffic open;
  (request.kind.verb == kube::Verb::kWatch ? open.open_watches : open.open_requests) = 1;
  if (CallerRow* row = active_.find(keys[grouping_])) return row->add(keys, open, grouping_, now_);
  quiet_.add(keys, open, grouping_, now_);
}

std::vector<CallerSnapshot::Caller> CallerSnapshot::callers() const {
  std::vector<Caller> callers;
  const auto add = [&](std::string_view key, const CallerRow& row) {
    // From when it began, so that a new flood shows at its true rate at once.
    const TimePoint start = std::max(window_start_, row.active_since - CallerTable::kMaxDelay / 2);
    const double seconds = std::max(1.0, Seconds(now_ - start).count());
    Traffic sum = row.previous;
    sum.add(row.current);
    const auto rate = [seconds](auto amount) { return static_cast<double>(amount) / seconds; };
    callers.push_back({key, &row, rate(sum.requests), rate(sum.errors), rate(sum.bytes),
                       rate(Seconds(sum.apiserver_time).count())});
  };
  active_.for_each(add);
  quiet_.for_each(add);
  return callers;
}

void CallerTable::add(const Source& source, const Traffic& traffic, TimePoint now) {
  const SourceKeys keys(source);
  const std::lock_guard lock(mutex_);
  advance(now);
  recent_requests_ += static_cast<double>(traffic.requests);
  for (size_t i = 0; i < kGroupingCount; ++i) {
    rows_[i].add(keys, traffic, static_cast<Grouping>(i), now);
  }
}

CallerSnapshot CallerTable::snapshot(Grouping grouping, TimePoint now) {
  const std::lock_guard lock(mutex_);
  advance(now);
  return {grouping, rows_[static_cast<size_t>(grouping)], epoch_start_ - kEpoch, now};
}

std::vector<CallerTable::Share> CallerTable::busiest_users(size_t at_most, TimePoint now) {
  std::vector<Share> shares;
  const std::lock_guard lock(mutex_);
  advance(now);
  rows_[static_cast<size_t>(Grouping::kUser)].for_each(
      [&](std::string_view key, const CallerRow& row) {
        if (row.recent == 0) return;
        const auto [user, claim] = SourceKeys::name_in(key);
        shares.push_back({std::string(user), std::string(claim), row.recent / recent_requests_});
      });
  std::ranges::stable_sort(shares, std::greater(), &Share::of_requests);
  shares.resize(std::min(shares.size(), at_most));
  return shares;
}

void CallerTable::advance(TimePoint now) {
  const int64_t passed = (now - epoch_start_) / kEpoch;
  if (passed <= 0) return;
  epoch_start_ += passed * kEpoch;
  const double fade = std::pow(kFadePerEpoch, std::min<int64_t>(passed, 100));
  recent_requests_ *= fade;
  for (CallerRows& rows : rows_) rows.begin_epoch(passed == 1, fade, now);
}

}  // namespace kubefront::observe
