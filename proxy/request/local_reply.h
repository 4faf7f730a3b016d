#pragma once

#include "proxy/config/limit.h"
#include "proxy/http/stream.h"

namespace kubefront::request {

// An answer of our own.
struct LocalReply {
  int status;
  std::string message;
  std::optional<config::Limit> limit;  // the one that it enforces
  // client-go repeats any verb on a Retry-After, so this needs proof that nothing was applied.
  bool invites_retry = false;
};

// Sends it as a Kubernetes Status, and ends the stream. `request` is null if none could be read.
void send_reply(http::Stream& client, const LocalReply& reply, const http::Head* request = nullptr);

}  // namespace kubefront::request
