#pragma once

#include "proxy/request/request_info.h"

namespace kubefront::admit {

// Requests with one key get much the same response, whoever sends them.
struct ListKey {
  // Nothing for a request that cannot return many objects.
  static std::optional<ListKey> of(const request::RequestInfo& request);

  uint64_t list;
  uint64_t resource;
  bool is_watch;
};

}  // namespace kubefront::admit
