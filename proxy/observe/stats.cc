#include "proxy/observe/stats.h"

#include <algorithm>
#include <functional>

namespace kubefront::observe {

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
  retries.merge(other.retries);
  watch_resumptions.merge(other.watch_resumptions);
  refusals.merge(other.refusals);
  watches_ended += other.watches_ended;
  users.merge(other.users);
  connections_accepted += other.connections_accepted;
  open_connections += other.open_connections;
  buffered_bytes += other.buffered_bytes;
}

}  // namespace kubefront::observe
