#pragma once

#include <mutex>

#include "proxy/observe/caller_rows.h"

namespace kubefront::observe {

// A copy of one grouping, which then learns of the requests that are open.
class CallerSnapshot {
 public:
  // Amounts are per second.
  struct Caller {
    std::string_view key;
    const CallerRow* row;
    double requests, errors, bytes, apiserver_seconds;
  };

  CallerSnapshot(Grouping grouping, CallerRows rows, TimePoint window_start, TimePoint now)
      : grouping_(grouping), active_(std::move(rows)), window_start_(window_start), now_(now) {}

  void add_open(const request::RequestInfo& request);

  Grouping grouping() const { return grouping_; }
  // In no order. They point into the snapshot.
  std::vector<Caller> callers() const;

 private:
  Grouping grouping_;
  CallerRows active_;
  CallerRows quiet_;  // with nothing but open requests; apart, so that they displace no other row
  TimePoint window_start_;
  TimePoint now_;
};

// The traffic of the last seconds, by each grouping. All workers share it.
class CallerTable {
 public:
  // How long a worker may gather traffic before it adds it.
  static constexpr Duration kMaxDelay = 250ms;

  void add(const Source& source, const Traffic& traffic, TimePoint now);
  CallerSnapshot snapshot(Grouping grouping, TimePoint now);

  struct Share {
    std::string user;
    std::string claim;
    double of_requests;
  };
  // Over about the last minute.
  std::vector<Share> busiest_users(size_t at_most, TimePoint now);

 private:
  // Rates are over the last one to two of these.
  static constexpr Duration kEpoch = 5s;

  void advance(TimePoint now);

  std::mutex mutex_;
  std::array<CallerRows, kGroupingCount> rows_;
  TimePoint epoch_start_ = kLongAgo;
  double recent_requests_ = 0;
};

}  // namespace kubefront::observe
