#include "proxy/observe/caller_rows.h"

#include <utility>
#include "proxy/kube/url.h"

namespace kubefront::observe {
namespace {

constexpr char kConfirmed = '+';
constexpr char kUnconfirmed = '?';
constexpr size_t kMaxGroups = 8;
constexpr Duration kKeepIdle = 5min;

double count_of(const Traffic& traffic) {
  return static_cast<double>(traffic.requests + traffic.open_requests + traffic.open_watches);
}

// Only decides which rows stay, so that whoever leads in any one measure has a row.
double weight_of(const Traffic& traffic) {
  constexpr double kBytesPerRequest = 16 * 1024;
  constexpr std::chrono::duration<double> kTimePerRequest = 50ms;
  return count_of(traffic) + static_cast<double>(traffic.errors) +
         static_cast<double>(traffic.bytes) / kBytesPerRequest +
         traffic.apiserver_time / kTimePerRequest;
}

bool is_idle(const Traffic& traffic) {
  return weight_of(traffic) == 0;
}

}  // namespace

SourceKeys::SourceKeys(const Source& source) : source_(source) {
  const request::Principal& principal = *source.principal;
  user_.append(1, principal.user ? kConfirmed : kUnconfirmed)
      .append(principal.name().substr(0, request::kMaxShownName));
  if (!principal.user) user_.append(1, kUnconfirmed).append(principal.claim.user);
  operation_.append(to_string(source.verb)).append(" ").append(source.resource);
}

std::string_view SourceKeys::operator[](Grouping grouping) const {
  if (grouping == Grouping::kUser) return user_;
  if (grouping == Grouping::kAgent) return source_.agent;
  return grouping == Grouping::kAddress ? source_.address : source_.resource;
}

SourceKeys::Name SourceKeys::name_in(std::string_view key) {
  std::string_view rest = key.substr(1);
  if (key.front() == kConfirmed) return {rest, {}};
  const std::string_view placeholder = kube::take_until(rest, kUnconfirmed);
  return {placeholder, rest};
}

void CallerRow::add(const SourceKeys& keys, const Traffic& traffic, Grouping grouping,
                    TimePoint now) {
  if (is_idle(current) && is_idle(previous)) active_since = now;
  last_seen = now;
  total.add(traffic);
  current.add(traffic);
  if (grouping == Grouping::kUser && groups.empty() && keys.user() != nullptr) {
    for (const std::string_view group : keys.user()->groups) {
      if (groups.size() < kMaxGroups) groups.emplace_back(group.substr(0, request::kMaxShownName));
    }
  }

  const double count = count_of(traffic);
  if (count == 0) return;
  recent += count;
  if (std::exchange(is_quiet, false)) {
    lately = {};
    for (Breakdown& breakdown : breakdowns) breakdown.entries().clear();
  }
  lately.current += count;
  for (size_t i = 0; i < kGroupingCount; ++i) {
    const auto other = static_cast<Grouping>(i);
    if (other == Grouping::kResource) {
      breakdowns[i].add(keys.operation(), count).current += count;
    } else if (other != grouping) {
      breakdowns[i].add(keys[other], count).current += count;
    }
  }
}

void CallerRow::begin_epoch(bool follows_last, double fade) {
  recent *= fade;
  previous = follows_last ? current : Traffic();
  current = {};
  is_quiet = is_quiet || !follows_last || lately.current == 0;
  if (is_quiet) return;
  lately = {0, lately.current};
  for (Breakdown& breakdown : breakdowns) {
    std::erase_if(breakdown.entries(), [](const auto& entry) { return entry.value.current == 0; });
    for (Breakdown::Entry& entry : breakdown.entries()) {
      entry.value = {0, entry.value.current};
      entry.rank = entry.value.previous;
    }
  }
}

void CallerRows::add(const SourceKeys& keys, const Traffic& traffic, Grouping grouping,
                     TimePoint now) {
  set_of(keys[grouping]).add(keys[grouping], weight_of(traffic)).add(keys, traffic, grouping, now);
}

void CallerRows::begin_epoch(bool follows_last, double fade, TimePoint now) {
  for (Set& set : sets_) {
    std::erase_if(set.entries(), [now](const Set::Entry& entry) {
      return now - entry.value.last_seen > kKeepIdle;
    });
    for (Set::Entry& entry : set.entries()) {
      entry.rank *= fade;
      entry.value.begin_epoch(follows_last, fade);
    }
  }
}

}  // namespace kubefront::observe
