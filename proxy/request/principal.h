#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <memory_resource>
#include <string>
#include <vector>

#include "tls/digest.h"

namespace kubefront::request {

// Longer than any service account's name. Longer names are shown cut.
inline constexpr size_t kMaxShownName = 384;

inline constexpr std::string_view kNodesGroup = "system:nodes";
inline constexpr std::array<std::string_view, 2> kAdministratorGroups{"system:masters",
                                                                      "kubeadm:cluster-admins"};

// Someone whom a trusted CA or the apiserver has vouched for.
struct User {
  User(std::string_view user, const std::vector<std::string>& user_groups,
       std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : name(user, memory), groups(user_groups.begin(), user_groups.end(), memory) {}

  bool is_in(std::string_view group) const { return std::ranges::count(groups, group) > 0; }
  bool is_administrator() const {
    return std::ranges::any_of(kAdministratorGroups,
                               [this](std::string_view group) { return is_in(group); });
  }

  std::pmr::string name;
  std::pmr::vector<std::pmr::string> groups;
};
using UserPtr = std::shared_ptr<const User>;

// Whom one credential on one connection stands for. Its requests share it, so a name that is
// learnt late reaches the open ones too.
struct Principal {
  enum class Kind : uint8_t { kAnonymous, kCertificate, kInvalidCertificate, kToken };

  std::string_view name() const {
    if (user) return user->name;
    if (kind == Kind::kToken) return "(token)";
    return kind == Kind::kAnonymous ? "(anonymous)" : "(invalid certificate)";
  }
  // What the credential says of itself, while nobody vouches for it. Anyone can forge this.
  std::string_view claimed_name() const { return user ? std::string_view() : claim; }
  bool is_unnamed_token() const { return kind == Kind::kToken && !user; }

  Kind kind = Kind::kAnonymous;
  UserPtr user;
  std::string claim;
  tls::Sha256 token{};
  bool claims_service_account = false;  // so it is either that account's, or forged
};
using PrincipalPtr = std::shared_ptr<Principal>;

}  // namespace kubefront::request
