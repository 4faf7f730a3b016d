#pragma once

#include <string>

#include "proxy/http/head.h"

namespace kubefront::request {

// The token that the apiserver would try first: from the first Authorization field, or else from a
// WebSocket's subprotocols. Empty if there is none.
std::string bearer_token_of(const http::Head& request);

// The apiserver tries the second if it rejects the first.
bool has_two_tokens(const http::Head& request);

inline constexpr std::string_view kServiceAccountPrefix = "system:serviceaccount:";

// What a JWT or a bootstrap token says of itself, unverified.
struct Claim {
  std::string user;                 // empty for any other token
  bool is_service_account = false;  // and spelled so plainly that the apiserver reads the same
};
Claim claim_of(std::string_view token);

// When a JWT says that it expires, in Unix seconds; 0 if it does not say.
int64_t expiry_of(std::string_view token);

}  // namespace kubefront::request
