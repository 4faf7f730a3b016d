#include "proxy/admit/faults.h"

namespace kubefront::admit {

using config::Limit;
using request::LocalReply;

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

}  // namespace kubefront::admit
