#pragma once

#include <fmt/format.h>

#include "proxy/base/log.h"
#include "proxy/request/request_info.h"

namespace kubefront::observe {

// How a request was answered.
struct AccessRecord {
  int status = 0;
  std::string backend;
  std::string audit_id;
};

inline void write_access_log(const request::RequestInfo& request, const AccessRecord& record,
                             TimePoint now) {
  const std::chrono::duration<double, std::milli> duration = now - request.received_at;
  log::access({{"client", request.caller->ip()},
               {"user", request.caller->name()},
               {"method", request.head.method()},
               {"verb", to_string(request.kind.verb)},
               {"resource", describe_resource(request.kind)},
               {"status", std::to_string(record.status)},
               {"backend", record.backend},
               {"duration_ms", fmt::format("{:.1f}", duration.count())},
               {"audit_id", record.audit_id}});
}

}  // namespace kubefront::observe
