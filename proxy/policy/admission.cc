#include "proxy/policy/admission.h"

namespace kubefront::policy {
namespace {

using config::Limit;
using request::LocalReply;

// Ordinary heads are smaller, and the limits on streams and connections bound them.
constexpr size_t kLargeHeadBytes = 8192;

std::optional<LocalReply> find_fault(const request::RequestInfo& request) {
  const http::Head& head = request.head;
  if (head.method() == "CONNECT") {
    return LocalReply{405, "CONNECT is not part of the Kubernetes API", Limit::kMalformed};
  }
  if (!head.target().starts_with('/') && !(head.target() == "*" && head.method() == "OPTIONS")) {
    return LocalReply{400, "the request's path must start with /", Limit::kMalformed};
  }
  if (head.upgrade && request.has_body) {
    return LocalReply{400, "an upgrade request must have no body", Limit::kMalformed};
  }
  return std::nullopt;
}

}  // namespace

request::Verdict Admission::admit(const request::RequestInfo& request) {
  if (const std::optional<LocalReply> fault = find_fault(request)) return *fault;
  const bool large_head = request.head.bytes() > kLargeHeadBytes;
  if ((request.has_body || large_head) && quota_.memory.budget().is_exceeded()) {
    return LocalReply{429, "too much data is in flight (limits.buffered_bytes)",
                      Limit::kBufferedBytes, true};
  }
  if (large_head) quota_.memory.update(head_charge_, request.head.bytes());
  const bool shares_connection = request.caller->is_authenticated() && !request.head.upgrade;
  if (shares_connection || quota_.unshared.acquire(*this)) return request::Pass{};
  return request::Suspend{};
}

void Admission::release() {
  note_answered();
  quota_.memory.update(head_charge_, 0);
}

}  // namespace kubefront::policy
