#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>

#include "files/values.h"
#include "proxy/base/clock.h"
#include "proxy/peers/vitals.h"

namespace kubefront::peers {

// The addresses at which other instances are expected: those that `peers` names, those that have
// linked with us, and those that a peer vouches for. One instance may have several.
class Roster {
 public:
  // An instance that nobody names is taken to be gone for good after this long without a link.
  static constexpr Duration kMemory = 1h;
  static constexpr size_t kMaxEntries = 64;

  struct Entry {
    files::HostPort address;    // the host is an IP address
    std::string configured_as;  // empty unless `peers` names it
    std::string id;             // of the instance that was there last
    std::string host;
    std::string problem;  // of the last dial; empty before the first has failed
    TimePoint keep_until = kLongAgo;
    TimePoint dial_at = kLongAgo;
    bool is_own = false;

    Instance describe() const;
  };
  using Ids = std::set<std::string>;

  // An address that `peers` no longer leads to is forgotten at once.
  void configure(std::vector<files::HostPort> peers);
  void note_lookup(const std::string& name, std::vector<std::string> addresses);
  bool awaits_lookup() const;

  // Each gives null if the roster is full.
  Entry* expect(const files::HostPort& address, TimePoint until);
  Entry* note_link(const files::HostPort& address, const std::string& id, const std::string& host,
                   TimePoint now);
  Entry* find(const files::HostPort& address);
  // `linked` are the instances that have a link now. Call a few times a second.
  void expire(const Ids& linked, TimePoint now);

  std::list<Entry>& entries() { return entries_; }
  // What to call the instance with this id.
  std::optional<Instance> describe(const std::string& id) const;
  std::vector<Instance> missing(const Ids& linked) const;
  // One address of each instance that only a link has shown us, for the next process.
  std::vector<std::string> learnt(TimePoint now) const;

 private:
  void apply_configuration();
  bool is_unused_family(const Entry& entry) const;

  std::vector<files::HostPort> peers_;
  std::map<std::string, std::vector<std::string>> answers_;  // by name, after its first lookup
  std::list<Entry> entries_;
};

}  // namespace kubefront::peers
