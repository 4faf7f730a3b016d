#include "proxy/observe/stats.h"

#include <algorithm>
#include <functional>

namespace kubefront::observe {
namespace {

// Slots after kCountedStatuses are "other", then 1xx to 5xx.
constexpr auto kSlotOfStatus = [] {
  std::array<uint8_t, 600> slots{};
  for (size_t status = 0; status < slots.size(); ++status) {
    slots[status] = static_cast<uint8_t>(kCountedStatuses.size() + status / 100);
  }
  for (size_t slot = 0; slot < kCountedStatuses.size(); ++slot) {
    slots[static_cast<size_t>(kCountedStatuses[slot])] = static_cast<uint8_t>(slot);
  }
  return slots;
}();

template <size_t N>
void add_each(std::array<uint64_t, N>& totals, const std::array<uint64_t, N>& more) {
  for (size_t i = 0; i < N; ++i) totals[i] += more[i];
}

}  // namespace

std::string status_label(size_t slot) {
  if (slot < kCountedStatuses.size()) return std::to_string(kCountedStatuses[slot]);
  const size_t hundreds = slot - kCountedStatuses.size();
  return hundreds == 0 ? "other" : std::to_string(hundreds) + "xx";
}

void BackendStats::count_response(kube::Verb verb, int status, std::chrono::microseconds latency) {
  VerbStats& counts = verbs[static_cast<size_t>(verb)];
  const auto code = static_cast<size_t>(status);
  const int64_t microseconds = std::max<int64_t>(latency.count(), 0);
  size_t bucket = 0;
  while (bucket < kLatencyBounds.size() && microseconds > kLatencyBounds[bucket]) ++bucket;

  ++requests;
  ++counts.by_status[kSlotOfStatus[code < kSlotOfStatus.size() ? code : 0]];
  ++counts.by_latency[bucket];
  counts.total_microseconds += static_cast<uint64_t>(microseconds);
}

void BackendStats::merge(const BackendStats& other) {
  requests += other.requests;
  connections_opened += other.connections_opened;
  open_requests += other.open_requests;
  open_watches += other.open_watches;
  open_tunnels += other.open_tunnels;
  for (size_t verb = 0; verb < verbs.size(); ++verb) {
    add_each(verbs[verb].by_status, other.verbs[verb].by_status);
    add_each(verbs[verb].by_latency, other.verbs[verb].by_latency);
    verbs[verb].total_microseconds += other.verbs[verb].total_microseconds;
  }
}

void UserTally::count(std::string_view user) {
  ++total_;
  add(user.substr(0, kMaxNameBytes), 1);
}

// A stranger to a full set cancels against its quietest member and takes the place only once that
// is used up, so thousands of quiet nodes cannot push a busy user out.
void UserTally::add(std::string_view user, uint64_t requests) {
  auto& set = sets_[std::hash<std::string_view>{}(user) % kSets];
  User* quietest = set.data();
  for (User& member : set) {
    if (member.name == user) {
      member.requests += requests;
      return;
    }
    if (member.requests < quietest->requests) quietest = &member;
  }
  if (quietest->requests >= requests) {
    quietest->requests -= requests;
  } else {
    quietest->name = user;
    quietest->requests = requests - quietest->requests;
  }
}

void UserTally::merge(const UserTally& other) {
  total_ += other.total_;
  for (const auto& set : other.sets_) {
    for (const User& user : set) {
      if (user.requests > 0) add(user.name, user.requests);
    }
  }
}

void UserTally::decay() {
  total_ /= 2;
  for (auto& set : sets_) {
    for (User& user : set) user.requests /= 2;
  }
}

std::vector<UserTally::User> UserTally::busiest(size_t at_most) const {
  std::vector<User> users;
  for (const auto& set : sets_) {
    for (const User& user : set) {
      if (user.requests > 0) users.push_back(user);
    }
  }
  std::sort(users.begin(), users.end(), [](const User& a, const User& b) {
    return a.requests != b.requests ? a.requests > b.requests : a.name < b.name;
  });
  users.resize(std::min(users.size(), at_most));
  return users;
}

void Stats::merge(const Stats& other) {
  for (const auto& [address, traffic] : other.backends) backends[address].merge(traffic);
  local.merge(other.local);
  add_each(retries.values, other.retries.values);
  add_each(watch_resumptions.values, other.watch_resumptions.values);
  add_each(refusals.values, other.refusals.values);
  watches_ended += other.watches_ended;
  users.merge(other.users);
  connections_accepted += other.connections_accepted;
  open_connections += other.open_connections;
  buffered_bytes += other.buffered_bytes;
}

}  // namespace kubefront::observe
