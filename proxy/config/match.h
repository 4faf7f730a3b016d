#pragma once

#include <array>
#include <filesystem>
#include <vector>

#include "files/values.h"
#include "proxy/base/enum_names.h"
#include "proxy/config/pattern.h"

namespace kubefront::config {

enum class MatchKey : uint8_t {
  kUser,
  kGroup,
  kCertificate,
  kAddress,
  kAgent,
  kVerb,
  kApiGroup,
  kResource,
  kNamespace,
  kPath,
  kCount
};

inline std::string_view to_string(MatchKey key) {
  return name_of(key, "user", "group", "certificate", "address", "agent", "verb", "api_group",
                 "resource", "namespace", "path");
}

// "--api-group" for `api_group`.
std::string flag_of(MatchKey key);

// Which requests a rule is for. Every key that is present must have a value that matches.
class Match {
 public:
  using Patterns = std::vector<Pattern>;
  static constexpr auto kKeys = values_of<MatchKey>();

  // Takes a value as typed. A certificate's file is looked for in `folder`. Throws Error.
  void add(MatchKey key, std::string_view typed, const std::filesystem::path& folder = {});

  const Patterns& operator[](MatchKey key) const { return patterns_[static_cast<size_t>(key)]; }
  bool has(MatchKey key) const { return (present_ & bit(key)) != 0; }
  bool empty() const { return present_ == 0; }
  bool names_someone() const { return has(MatchKey::kUser) || has(MatchKey::kGroup); }
  bool has_only(MatchKey key) const { return (present_ & ~bit(key)) == 0; }
  // True too if the key is absent.
  bool allows(MatchKey key, std::string_view value) const {
    if (!has(key)) return true;
    for (const Pattern& pattern : (*this)[key]) {
      if (pattern.matches(value)) return true;
    }
    return false;
  }
  // An IPv4 address also matches its IPv6 spelling, ::ffff:a.b.c.d.
  bool allows_address(std::string_view ip) const;
  // It matches all that `other` does.
  bool covers(const Match& other) const;
  // As flags that a shell passes on unchanged.
  std::string to_flags() const;

  // Values are kept sorted and in one spelling, so the same selectors give an equal Match.
  bool operator==(const Match&) const = default;

 private:
  static uint16_t bit(MatchKey key) { return uint16_t{1} << static_cast<unsigned>(key); }
  void insert(MatchKey key, std::string text);

  uint16_t present_ = 0;
  std::vector<files::Cidr> networks_;  // the addresses that have no `*`, parsed and sorted
  std::array<Patterns, kKeys.size()> patterns_;
};

}  // namespace kubefront::config
