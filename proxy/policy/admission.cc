#include "proxy/policy/admission.h"

namespace kubefront::policy {
namespace {

using config::Limit;
using request::LocalReply;

// The objects that serve one request, on both of its connections.
constexpr size_t kRequestBytes = 3072;
constexpr size_t kOrdinaryHeadBytes = 2048;

// The apiserver would reset the stream of most of these, which looks like a fault of its own.
std::optional<LocalReply> find_fault(const request::RequestInfo& request) {
  const http::Head& head = request.head;
  if (head.method() == "CONNECT") {
    return LocalReply{405, "CONNECT is not part of the Kubernetes API", Limit::kMalformed};
  }
  if (!head.target().starts_with('/') && !(head.target() == "*" && head.method() == "OPTIONS")) {
    return LocalReply{400, "the request's path must start with /", Limit::kMalformed};
  }
  if (request.kind.bad_escape) {
    return LocalReply{400, "the request's path has a % that two hexadecimal digits do not follow",
                      Limit::kMalformed};
  }
  if (!http::is_valid_authority(head.authority())) {
    return LocalReply{400, "the request's authority is not a host and port", Limit::kMalformed};
  }
  if (head.upgrade && request.has_body) {
    return LocalReply{400, "an upgrade request must have no body", Limit::kMalformed};
  }
  return std::nullopt;
}

}  // namespace

request::Verdict Admission::admit() {
  // The head twice, for the copy on its way to a backend.
  charge_.set(kRequestBytes + request().head.capacity() + request().head.bytes());
  if (const std::optional<LocalReply> fault = find_fault(request())) return *fault;
  // Memory is shed between two reads. This stops what a single read can ask for.
  const MemoryAccount& memory = charge_.account();
  if (memory.budget().is_exceeded() && memory.held() > memory.budget().limit() / 8) {
    return LocalReply{429, "this connection has too much data in flight (limits.buffered_bytes)",
                      Limit::kBufferedBytes, true};
  }
  if (acquire()) return request::Pass{};
  return request::Suspend{};
}

void Admission::note_watching() {
  charge_.set(std::max(request().head.bytes(), kOrdinaryHeadBytes) - kOrdinaryHeadBytes);
}

}  // namespace kubefront::policy
