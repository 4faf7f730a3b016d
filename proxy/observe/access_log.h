#pragma once

#include <deque>

#include "proxy/request/request_info.h"

namespace kubefront::observe {

// How a request was answered.
struct Outcome {
  int status = 0;
  std::string_view backend;
  uint64_t request_bytes = 0;
  uint64_t response_bytes = 0;
};

// One worker's lines. A line waits briefly if its token is under review, so that it has the name.
class AccessLog {
 public:
  explicit AccessLog(request::TokenNames& names) : names_(names) {}
  AccessLog(const AccessLog&) = delete;
  AccessLog& operator=(const AccessLog&) = delete;
  ~AccessLog() { flush(TimePoint::max()); }

  void add(const request::RequestInfo& request, const Outcome& outcome, TimePoint now);
  // Call a few times a second.
  void flush(TimePoint now);

 private:
  struct Line {
    void write() const;

    request::PrincipalPtr principal;
    TimePoint deadline;
    std::string client, method, verb, resource, status, backend, duration_ms, audit_id, name_space,
        user_agent, impersonated_user, request_bytes, response_bytes, certificate_sha256;
  };

  request::TokenNames& names_;
  std::deque<Line> waiting_;
};

}  // namespace kubefront::observe
