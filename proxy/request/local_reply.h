#pragma once

#include "proxy/config/limit.h"
#include "proxy/http/stream.h"

namespace kubefront::request {

// An answer of our own.
struct LocalReply {
  int status;
  std::string_view message;
  std::optional<config::Limit> limit;  // the one that it enforces
  // client-go repeats any verb on a Retry-After, so this needs proof that nothing was applied.
  bool invites_retry = false;
};

// Sends it as a Kubernetes Status, and ends the stream.
void send_reply(http::Stream& client, const LocalReply& reply, bool head_only = false);

}  // namespace kubefront::request
