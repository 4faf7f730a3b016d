#pragma once

#include "proxy/request/request_info.h"

namespace kubefront::lists {

// Requests with one key get much the same response, whoever sends them.
struct ListKey {
  enum class Kind : uint8_t {
    kList,
    kWatchList,  // a bookmark ends its opening events
    kWatch,      // nothing does
  };

  // Nothing for a request that cannot return many objects.
  static std::optional<ListKey> of(const request::RequestInfo& request);

  uint64_t list;
  uint64_t resource;
  Kind kind;
};

}  // namespace kubefront::lists
