#pragma once

#include <memory>

#include "proxy/exchange/caller.h"

namespace kubefront::exchange {

// Starts the exchange that suits a request. Null if the request was refused.
std::unique_ptr<http::StreamHandler> open(Context& context, Caller& caller, http::Stream& client,
                                          http::Head&& head, bool end);

}  // namespace kubefront::exchange
