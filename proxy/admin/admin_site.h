#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proxy/admin/history.h"
#include "proxy/admin/report.h"

namespace kubefront::admin {

// What a request may read. None of these can change anything.
enum class Access : uint8_t {
  kMetrics,  // /healthz, /readyz and /metrics
  kHealth,   // the status page too, with no names and no rules
  kNames,    // everything
};

struct AdminRequest {
  std::string method;
  std::string target;
  Access access = Access::kMetrics;
};

struct AdminResponse {
  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;  // without content-length
  std::string body;
};

// The routes that only read, free of sockets.
class AdminSite {
 public:
  static constexpr std::chrono::seconds kSampleInterval{5};

  // What respond() needs for this request. The health checks need none.
  static ReportParts parts_for(const AdminRequest& request);

  AdminResponse respond(const AdminRequest& request, const Report& report) const;
  // Feeds the plots.
  void sample(const Report& report);

 private:
  History history_;
};

}  // namespace kubefront::admin
