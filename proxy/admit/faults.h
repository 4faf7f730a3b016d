#pragma once

#include "proxy/request/local_reply.h"
#include "proxy/request/request_info.h"

namespace kubefront::admit {

// The answer to a request that no apiserver should see. The apiserver would reset the stream of
// most of these, which looks like a fault of its own.
std::optional<request::LocalReply> find_fault(const request::RequestInfo& request);

}  // namespace kubefront::admit
