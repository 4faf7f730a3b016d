#pragma once

#include <map>
#include <optional>

#include "proxy/admin/json.h"
#include "proxy/config/rule.h"

namespace kubefront::admin {

// A rule that a command has made. Times are Unix seconds.
struct CommandRule {
  bool operator==(const CommandRule&) const = default;

  config::Rule rule;
  std::string by;
  int64_t created = 0;
  int64_t expires = 0;  // 0 for never
};

// What operators have asked for: the latest change to each rule and each drain, removals included.
// Copies that are merged in any order end up equal.
//
// No two clocks are ever compared. A change names the changes that it replaces, and beats those
// whatever their times. Between two that knew nothing of each other the later wins, and each time
// is kept by the clock of whoever holds the copy. Times here are Unix milliseconds.
class Ledger {
 public:
  // An instance that is away for more removals than this can bring one of their rules back.
  static constexpr size_t kRemovalsKept = 4096;

  struct Drain {
    std::string address;
    int64_t began = 0;  // 0 if it is not known
    bool is_forced = false;
  };

  // Each of these records a change even if it changes nothing here, since another copy may differ.
  // It returns that change, for the others to merge.
  Ledger set_rule(const CommandRule& rule, int64_t now);
  Ledger remove_rule(const std::string& name, int64_t now);
  Ledger drain(const std::string& address, bool is_forced, int64_t now);
  Ledger undrain(const std::string& address, int64_t now);

  // Returns the entries on which the two differed, as they are now.
  Ledger merge(const Ledger& other);
  // Returns the rules that have ended.
  std::vector<CommandRule> expire(int64_t now);

  std::vector<CommandRule> rules() const;  // oldest first
  const CommandRule* find_rule(const std::string& name) const;
  std::vector<Drain> drains() const;
  bool empty() const { return entries_.empty(); }
  bool operator==(const Ledger&) const = default;

  // Version 1 of the state file, with `changes` added. Peers send it too.
  Json to_json() const;
  // `shift` is added to every time. Throws std::exception.
  static Ledger from_json(const Json& json, int64_t shift = 0);

 private:
  struct Entry {
    bool replaces_change(const Entry& other) const;
    void take_history_of(const Entry& other);
    bool operator==(const Entry&) const = default;

    uint64_t id = 0;
    int64_t time = 0;                // 0 if it is not known
    std::vector<uint64_t> replaces;  // the latest first
    bool is_set = false;
    bool is_forced = false;
    std::optional<CommandRule> rule;
  };

  Ledger record(const std::string& key, Entry entry);
  int64_t next_time(int64_t now) const;
  void forget_old_removals();

  std::map<std::string, Entry> entries_;  // by a rule's name, or "drain:ADDRESS"
};

}  // namespace kubefront::admin
