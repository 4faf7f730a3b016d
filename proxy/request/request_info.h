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
  // Sending it twice does no harm. An upgrade may open a console, unless it is one of the two kinds
  // of read that apiservers serve over WebSocket.
  bool is_replayable() const {
    return kind.safe_read && !has_body &&
           (!head.upgrade || kind.verb == kube::Verb::kWatch ||
            (kind.group.empty() && kind.subresource == "log"));
  }

  // Whether it may travel on an HTTP/2 connection with other clients' requests. The rest could end
  // that connection, so each gets an HTTP/1.1 connection to itself:
  // - The apiserver sends GOAWAY after a request that it cannot authenticate.
  // - Go's server ends the connection over a head that is far past its limit of 1 MiB, or from
  //   Go 1.27 over 500 fields. A certificate adds one for each group.
  // - nghttp2 ends it over a response field of 64 KiB, which a pod behind a proxy path can send,
  //   and which the apiserver sends when it echoes a large Audit-ID or path. It echoes no token.
  // - A method must fit the first frame, to which h2_fields.h appends the rest.
  bool may_share_connection() const {
    constexpr size_t kMaxWithoutToken = 15 * size_t{1024};
    constexpr size_t kMaxWithToken = 128 * size_t{1024};
    constexpr size_t kMaxFields = 480;
    if (head.upgrade || kind.proxied || !caller->is_authenticated() ||
        caller->certificate() == Certificate::kInvalid) {
      return false;
    }
    const http::Head& identity = caller->identity_fields();
    if (head.field_count() + identity.field_count() > kMaxFields) return false;
    const size_t bytes = head.bytes() + identity.bytes();
    return bytes <= kMaxWithoutToken ||
           (bytes <= kMaxWithToken &&
            bytes - head.get(http::Name::kAuthorization).size() <= kMaxWithoutToken);
  }

  // For a request that is kept for long.
  void shrink() {
    head.shrink();
    kind = kube::classify(head.method(), head.target());
  }

  http::Head head;
  kube::RequestClass kind;       // points into `head`, which therefore must not grow
  std::optional<Caller> caller;  // set by the first stage
  std::shared_ptr<const std::vector<files::HostPort>> backends;  // those that a rule prefers
  TimePoint received_at;
  bool has_body;
};

}  // namespace kubefront::request
