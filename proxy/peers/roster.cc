#include "proxy/peers/roster.h"

#include <algorithm>
#include <utility>

namespace kubefront::peers {
namespace {

bool is_ipv6(const files::HostPort& address) {
  return address.host.find(':') != std::string::npos;
}

}  // namespace

Instance Roster::Entry::describe() const {
  const bool has_name = !configured_as.empty() && configured_as != address.to_string();
  return {.name = !host.empty() ? host
                  : has_name    ? configured_as
                                : "",
          .address = address.to_string(),
          .problem = problem.empty() ? "it has not answered yet" : problem};
}

void Roster::configure(std::vector<files::HostPort> peers) {
  peers_ = std::move(peers);
  std::erase_if(answers_, [this](const auto& answer) {
    return std::ranges::count(peers_, answer.first, &files::HostPort::host) == 0;
  });
  apply_configuration();
}

void Roster::note_lookup(const std::string& name, std::vector<std::string> addresses) {
  answers_[name] = std::move(addresses);
  apply_configuration();
}

bool Roster::awaits_lookup() const {
  return std::ranges::any_of(peers_, [this](const files::HostPort& peer) {
    return !peer.is_ip() && !answers_.contains(peer.host);
  });
}

void Roster::apply_configuration() {
  std::set<const Entry*> named;
  for (const files::HostPort& peer : peers_) {
    const auto answer = answers_.find(peer.host);
    if (!peer.is_ip() && answer == answers_.end()) continue;
    for (const std::string& ip : peer.is_ip() ? std::vector{peer.host} : answer->second) {
      Entry* entry = expect({ip, peer.port}, kLongAgo);
      if (entry != nullptr && named.insert(entry).second) entry->configured_as = peer.to_string();
    }
  }
  for (Entry& entry : entries_) {
    if (named.contains(&entry) || std::exchange(entry.configured_as, "").empty()) continue;
    entry.keep_until = kLongAgo;
  }
}

Roster::Entry* Roster::find(const files::HostPort& address) {
  const auto found = std::ranges::find(entries_, address, &Entry::address);
  return found != entries_.end() ? &*found : nullptr;
}

Roster::Entry* Roster::expect(const files::HostPort& address, TimePoint until) {
  Entry* entry = find(address);
  if (entry == nullptr && entries_.size() < kMaxEntries)
    entry = &entries_.emplace_back(Entry{address});
  if (entry != nullptr) entry->keep_until = std::max(entry->keep_until, until);
  return entry;
}

Roster::Entry* Roster::note_link(const files::HostPort& address, const std::string& id,
                                 const std::string& host, TimePoint now) {
  Entry* linked = expect(address, now + kMemory);
  if (linked == nullptr) return nullptr;
  // A restart changes the id, and the instance's other addresses are then the new one's too.
  const std::string before = linked->id;
  for (Entry& entry : entries_) {
    if (&entry != linked && (before.empty() || entry.id != before || entry.is_own)) continue;
    if (&entry != linked && !entry.configured_as.empty()) continue;  // a dial will tell
    entry.id = id;
    entry.host = host;
    entry.problem.clear();
    entry.is_own = false;
  }
  return linked;
}

void Roster::expire(const Ids& linked, TimePoint now) {
  for (Entry& entry : entries_) {
    if (linked.contains(entry.id)) entry.keep_until = now + kMemory;
  }
  std::erase_if(entries_, [now](const Entry& entry) {
    return entry.configured_as.empty() && entry.keep_until <= now;
  });
}

std::optional<Instance> Roster::describe(const std::string& id) const {
  const Entry* best = nullptr;
  for (const Entry& entry : entries_) {
    if (entry.id == id && (best == nullptr || best->configured_as.empty())) best = &entry;
  }
  return best != nullptr ? std::optional(best->describe()) : std::nullopt;
}

// A name often has an IPv6 address at which nothing listens.
bool Roster::is_unused_family(const Entry& entry) const {
  const auto has_answered_in = [&](bool ipv6) {
    return std::ranges::any_of(entries_, [&](const Entry& other) {
      return other.configured_as == entry.configured_as && is_ipv6(other.address) == ipv6 &&
             (other.is_own || !other.id.empty());
    });
  };
  return !entry.configured_as.empty() && !has_answered_in(is_ipv6(entry.address)) &&
         has_answered_in(!is_ipv6(entry.address));
}

std::vector<Instance> Roster::missing(const Ids& linked) const {
  std::vector<Instance> found;
  Ids seen = linked;
  for (const Entry& entry : entries_) {
    if (entry.is_own || is_unused_family(entry)) continue;
    if (entry.id.empty() || seen.insert(entry.id).second) found.push_back(entry.describe());
  }
  for (const files::HostPort& peer : peers_) {
    const auto answer = answers_.find(peer.host);
    if (peer.is_ip() || (answer != answers_.end() && !answer->second.empty())) continue;
    found.push_back({.address = peer.to_string(), .problem = "its name does not resolve"});
  }
  return found;
}

std::vector<std::string> Roster::learnt(TimePoint now) const {
  Ids seen;
  for (const Entry& entry : entries_) {
    if (!entry.configured_as.empty() && !entry.id.empty()) seen.insert(entry.id);
  }
  std::vector<std::string> addresses;
  for (const Entry& entry : entries_) {
    // What a peer has only vouched for is kept for seconds.
    if (entry.is_own || !entry.configured_as.empty() || entry.keep_until - now < 1min) continue;
    if (entry.id.empty() || seen.insert(entry.id).second)
      addresses.push_back(entry.address.to_string());
  }
  return addresses;
}

}  // namespace kubefront::peers
