#pragma once

#include "proxy/base/byte_queue.h"
#include "proxy/kube/replies.h"
#include "proxy/request/request_info.h"

namespace kubefront::exchange {

// A response that the client has not seen yet, so that a failure still costs nothing.
struct HeldResponse {
  static constexpr size_t kMaxBytes = 64 * size_t{1024};
  // Something may stream although its path does not say so.
  static constexpr Duration kMaxTime = 2s;

  HeldResponse(http::Head&& response, MemoryAccount& memory, TimePoint now)
      : head(std::move(response)), body(&memory), since(now) {}

  // A pod behind a proxy path could say the same words after it has acted.
  static bool may_be_shutdown_reply(const request::RequestInfo& request, const http::Head& head) {
    return (head.status == 503 || head.status == 429) && !request.kind.proxied &&
           !head.get(http::Name::kRetryAfter).empty();
  }

  static bool may_be_partial_failure(const request::RequestInfo& request, const http::Head& head) {
    return kube::may_be_partial_failure(head.status) && request.kind.subresource != "proxy" &&
           (head.status == 401 || request.kind.safe_read);
  }

  static bool is_worthwhile(const request::RequestInfo& request, const http::Head& head) {
    return may_be_shutdown_reply(request, head) || may_be_partial_failure(request, head) ||
           (request.is_replayable() && !request.is_long_running());
  }

  bool is_shutdown_reply(const request::RequestInfo& request) const {
    return may_be_shutdown_reply(request, head) &&
           kube::is_shutdown_reply(head.status, head.get(http::Name::kRetryAfter), text());
  }
  std::optional<kube::PartialFailure> partial_failure(const request::RequestInfo& request) const {
    if (!may_be_partial_failure(request, head)) return std::nullopt;
    return kube::partial_failure(head.status, text(), request.kind.safe_read);
  }

  std::string text() const {
    std::string whole;
    body.for_each_piece([&](std::string_view piece) { whole.append(piece); });
    return whole;
  }

  http::Head head;
  ByteQueue body;
  TimePoint since;
};

}  // namespace kubefront::exchange
