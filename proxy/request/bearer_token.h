#pragma once

#include <string>

#include "proxy/http/head.h"

namespace kubefront::request {

// The token that the apiserver would try first: from the first Authorization field, or else from a
// WebSocket's subprotocols. Empty if there is none.
std::string bearer_token_of(const http::Head& request);

// The user that a JWT or a bootstrap token names, unverified. Empty for any other token.
std::string claimed_user_of(std::string_view token);

}  // namespace kubefront::request
