#include "proxy/observe/traffic.h"

namespace kubefront::observe {
namespace {

constexpr size_t kMaxLabelBytes = 160;

}  // namespace

void Traffic::add(const Traffic& more) {
  requests += more.requests;
  errors += more.errors;
  bytes += more.bytes;
  apiserver_time += more.apiserver_time;
  open_requests += more.open_requests;
  open_watches += more.open_watches;
}

Source Source::of(const request::RequestInfo& request) {
  return {.principal = request.caller->principal(),
          .address = std::string(request.caller->ip()),
          .agent = std::string(request.head.get(http::Name::kUserAgent).substr(0, kMaxLabelBytes)),
          .resource = describe_resource(request.kind).substr(0, kMaxLabelBytes),
          .verb = request.kind.verb};
}

}  // namespace kubefront::observe
