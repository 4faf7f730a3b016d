#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/http/head.h"

namespace kubefront::request {

// The token that the apiserver would read, from the first Authorization field or a WebSocket's
// subprotocols. Empty if there is none. Nothing if we cannot be sure which it would take, as when
// there are two, or cannot ask about that one.
std::optional<std::string> bearer_token_of(const http::Head& request);

inline constexpr std::string_view kServiceAccountPrefix = "system:serviceaccount:";
inline constexpr std::string_view kServiceAccountsGroup = "system:serviceaccounts";

// Those that the apiserver derives from a service account's name; none for another name.
std::vector<std::string> groups_implied_by(std::string_view user);

// What a JWT or a bootstrap token says of itself, unverified.
struct Claim {
  bool is_expired_at(int64_t unix_seconds) const { return expiry != 0 && expiry < unix_seconds; }

  std::string user;  // empty for any other token
  // These two are digests, and 0 unless it is a JWT so plain that the apiserver reads the same.
  uint64_t signer = 0;      // of its issuer and its key
  uint64_t subject = 0;     // of those and its subject
  int64_t expiry = 0;       // in Unix seconds; 0 if it names none
  bool is_account = false;  // `user` is that subject, and a service account of some cluster
  bool is_obscure = false;  // it may be a JWT that says anything
};
Claim claim_of(std::string_view token);

// Empty if it is no JWT, or names none.
std::string issuer_of(std::string_view token);

}  // namespace kubefront::request
