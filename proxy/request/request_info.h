#pragma once

#include "proxy/base/clock.h"
#include "proxy/kube/request_class.h"
#include "proxy/request/caller.h"

namespace kubefront::request {

// What was asked and by whom, worked out once. Every later step reads this one value.
struct RequestInfo {
  RequestInfo(http::Head&& request, bool end, TimePoint now)
      : head(std::move(request)),
        kind(kube::classify(head.method(), head.target())),
        received_at(now),
        has_body(!end) {}

  bool is_watch() const { return kind.verb == kube::Verb::kWatch && !head.upgrade; }
  // It has no deadline.
  bool is_long_running() const { return kind.long_running || head.upgrade; }
  // Sending it twice does no harm.
  bool is_replayable() const { return kind.safe_read && !has_body && !head.upgrade; }

  // For a request that is kept for long.
  void shrink() {
    head.shrink();
    kind = kube::classify(head.method(), head.target());
  }

  http::Head head;
  kube::RequestClass kind;       // points into `head`, which therefore must not grow
  std::optional<Caller> caller;  // set by the first stage
  TimePoint received_at;
  bool has_body;
};

}  // namespace kubefront::request
