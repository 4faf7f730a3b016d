#pragma once

#include <array>

#include "proxy/base/enum_names.h"
#include "proxy/observe/heavy_hitters.h"
#include "proxy/observe/traffic.h"

namespace kubefront::observe {

enum class Grouping : uint8_t { kUser, kAgent, kAddress, kResource, kCount };
inline constexpr size_t kGroupingCount = static_cast<size_t>(Grouping::kCount);

inline std::string_view to_string(Grouping grouping) {
  return name_of(grouping, "user", "agent", "address", "resource");
}

// A source as one key for each grouping.
class SourceKeys {
 public:
  explicit SourceKeys(const Source& source);

  std::string_view operator[](Grouping grouping) const;
  // "VERB RESOURCE"
  std::string_view operation() const { return operation_; }
  const request::User* user() const { return source_.principal->user.get(); }

  struct Name {
    std::string_view user;
    std::string_view claim;
  };
  // Reads a key of Grouping::kUser. A claim never has the key of the user whom it names.
  static Name name_in(std::string_view key);

 private:
  const Source& source_;
  std::string user_;
  std::string operation_;
};

// The traffic of one user, agent, address or resource.
struct CallerRow {
  // Requests and open watches, in this epoch and the one before.
  struct Count {
    double sum() const { return current + previous; }

    double current = 0;
    double previous = 0;
  };
  using Breakdown = HeavyHitters<Count, 4>;

  void add(const SourceKeys& keys, const Traffic& traffic, Grouping grouping, TimePoint now);
  void begin_epoch(bool follows_last, double fade);

  Traffic total;
  Traffic current;  // in this epoch, and the one before
  Traffic previous;
  TimePoint active_since = kLongAgo;
  TimePoint last_seen = kLongAgo;
  double recent = 0;  // requests and open watches; it fades
  // Over the same time as the rates or, for a caller that has gone quiet, over its last such time.
  Count lately;
  bool is_quiet = false;
  std::array<Breakdown, kGroupingCount> breakdowns;                // for kResource, by operation
  std::pmr::vector<std::pmr::string> groups{long_lived_memory()};  // the first few, of a user
};

// The heaviest rows of one grouping, in bounded space.
class CallerRows {
 public:
  void add(const SourceKeys& keys, const Traffic& traffic, Grouping grouping, TimePoint now);
  CallerRow* find(std::string_view key) { return set_of(key).find(key); }
  // Also drops the rows that have long been idle.
  void begin_epoch(bool follows_last, double fade, TimePoint now);

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Set& set : sets_) {
      for (const Set::Entry& entry : set.entries()) visit(entry.key, entry.value);
    }
  }

 private:
  using Set = HeavyHitters<CallerRow, 8>;

  Set& set_of(std::string_view key) {
    return sets_[std::hash<std::string_view>()(key) % sets_.size()];
  }

  std::array<Set, 64> sets_;
};

}  // namespace kubefront::observe
