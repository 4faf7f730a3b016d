#pragma once

#include "proxy/exchange/retry_policy.h"
#include "proxy/http/stream.h"

namespace kubefront::exchange {

// Answers with a Kubernetes Status of our own, and ends the stream.
void send_status(http::Stream& client, const Verdict& verdict, bool head_only = false);

}  // namespace kubefront::exchange
