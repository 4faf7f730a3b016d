#pragma once

#include "proxy/observe/access_log.h"
#include "proxy/observe/traffic_buffer.h"

namespace kubefront::observe {

// What one request has done so far, on its way to the table of callers and the access log.
class RequestRecord {
 public:
  // `log` is null while the access log is off.
  RequestRecord(const request::RequestInfo& request, TrafficBuffer& traffic, AccessLog* log);

  // Once its caller is known.
  void note_start();
  void note_sent_to(std::string_view backend, TimePoint now);
  void note_status(int status, TimePoint now);
  void count_bytes(size_t from_client, size_t to_client, TimePoint now);
  void note_wait(std::string causes, Duration total);
  void note_end(TimePoint now);

 private:
  struct ForLog {
    AccessLog& log;
    Outcome outcome;
  };

  Traffic& traffic(TimePoint now) { return traffic_.of(request_, hash_, now); }
  void report(TimePoint now);

  const request::RequestInfo& request_;
  TrafficBuffer& traffic_;
  std::unique_ptr<ForLog> for_log_;
  size_t hash_;
  uint64_t unreported_bytes_ = 0;
  TimePoint reported_at_;
  bool in_apiserver_ = false;  // since reported_at_
};

}  // namespace kubefront::observe
