#pragma once

#include <deque>

#include "proxy/request/request_info.h"

namespace kubefront::observe {

// How a request was answered.
struct Outcome {
  int status = 0;
  std::string backend;
  uint64_t request_bytes = 0;
  uint64_t response_bytes = 0;
  std::string waited_for;  // such as "name,throttle"
  Duration waited{};
  uint32_t attempts = 0;  // how often it was sent to a backend
};

// One worker's lines. A line waits briefly if its token is about to be reviewed, so that it has the
// name.
class AccessLog {
 public:
  AccessLog(const config::Config& config, request::TokenTable& tokens)
      : config_(config), tokens_(tokens) {}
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
        user_agent, impersonated_user, request_bytes, response_bytes, certificate_sha256,
        waited_for, wait_ms, attempts;
  };

  bool expects_name(const Line& line);

  const config::Config& config_;
  request::TokenTable& tokens_;
  std::deque<Line> waiting_;
};

}  // namespace kubefront::observe
