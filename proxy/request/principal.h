#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <memory_resource>
#include <string>
#include <vector>

#include "proxy/base/clock.h"
#include "proxy/base/payer.h"
#include "proxy/request/bearer_token.h"
#include "tls/digest.h"

namespace kubefront::request {

// Longer than any service account's name. Longer names are shown cut.
inline constexpr size_t kMaxShownName = 384;

inline constexpr std::string_view kNodesGroup = "system:nodes";
inline constexpr std::array<std::string_view, 2> kAdministratorGroups{"system:masters",
                                                                      "kubeadm:cluster-admins"};

// For a Payer. It is never Payer::kStrangers.
inline uint64_t id_of(const tls::Sha256& digest) {
  return tls::DigestHash()(digest) | 1;
}

// Someone whom a trusted CA or the apiserver has vouched for.
struct User {
  User(std::string_view user, const std::vector<std::string>& user_groups,
       std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : name(user, memory),
        groups(user_groups.begin(), user_groups.end(), memory),
        id(id_of(tls::sha256(user))),
        is_node(is_in(kNodesGroup)) {}

  bool is_in(std::string_view group) const { return std::ranges::count(groups, group) > 0; }
  bool is_administrator() const {
    return std::ranges::any_of(kAdministratorGroups,
                               [this](std::string_view group) { return is_in(group); });
  }

  std::pmr::string name;
  std::pmr::vector<std::pmr::string> groups;
  uint64_t id;
  bool is_node;
  bool has_all_groups = true;  // false if the apiserver has told us only the name
};
using UserPtr = std::shared_ptr<const User>;

// How the last attempt to learn a token's user has ended.
enum class Naming : uint8_t {
  kNotAsked,
  kNamed,
  kRefused,     // the apiserver will not say, or not all
  kFailed,      // no answer came, or flow control turned the question away
  kRejected,    // no apiserver accepts the token
  kUnreadable,  // see bearer_token_of()
};

// What is known of a token's owner.
struct Owner {
  UserPtr user;
  Naming naming = Naming::kNotAsked;
  TimePoint asked_at = kLongAgo;
};

// A token's entry in the TokenTable, whose lock guards `owner`.
struct KnownToken {
  std::atomic<bool> is_accepted = false;
  std::atomic<uint32_t> version = 1;  // goes up whenever `owner` changes, or the entry is dropped
  Owner owner;
};

// Whom one credential on one connection stands for. Its requests share it, so a name that is
// learnt late reaches the open ones too.
struct Principal : Owner {
  enum class Kind : uint8_t { kAnonymous, kCertificate, kInvalidCertificate, kToken };

  std::string_view name() const {
    if (user) return user->name;
    if (kind == Kind::kToken) return "(token)";
    return kind == Kind::kAnonymous ? "(anonymous)" : "(invalid certificate)";
  }
  // What the credential says of itself, while nobody vouches for it. Anyone can forge this.
  std::string_view claimed_name() const { return user ? std::string_view() : claim.user; }

  bool is_readable_token() const { return kind == Kind::kToken && naming != Naming::kUnreadable; }
  bool is_unnamed_token() const { return kind == Kind::kToken && !user; }
  bool is_accepted_token() const { return known && known->is_accepted; }

  // Only for a credential that the apiserver accepts. Until a token has a name, its party is that
  // of the tokens with the same signer and subject, and never that of the user whom it claims.
  Payer payer() const {
    const uint64_t member = id_of(credential);
    return {user ? user->id : claim.subject != 0 ? claim.subject : member, member};
  }

  Kind kind = Kind::kAnonymous;
  Claim claim;
  tls::Sha256 credential{};  // the digest of the token or the certificate

  // The TokenTable sets these.
  std::shared_ptr<KnownToken> known;
  uint32_t version = 0;
  bool is_local_account = false;  // the token is either the claimed service account's, or forged
};
using PrincipalPtr = std::shared_ptr<Principal>;

}  // namespace kubefront::request
