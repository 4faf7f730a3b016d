#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "proxy/observe/history.h"
#include "proxy/observe/report.h"

namespace kubefront::observe {

// Every action must carry this header, which a web page cannot send to another origin.
inline constexpr std::string_view kActionHeader = "x-kubefront-admin";

struct AdminRequest {
  std::string method;
  std::string target;
  std::string host;
  std::vector<std::pair<std::string, std::string>> headers;  // names in lower case
  bool from_loopback = false;
  bool metrics_listener = false;  // it came to `metrics`, not to `admin`
};

struct AdminResponse {
  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;  // without content-length
  std::string body;
};

class AdminActions {
 public:
  // The site has checked the request; `address` is that of a BackendReport. Throws Error.
  virtual void set_draining(const std::string& address, bool draining) = 0;

 protected:
  ~AdminActions() = default;
};

// The admin listener's routes, free of sockets.
class AdminSite {
 public:
  static constexpr std::chrono::seconds kSampleInterval{5};

  // What respond() needs for this request. The health checks need none.
  static ReportParts parts_for(const AdminRequest& request);

  AdminResponse respond(const AdminRequest& request, const Report& report, AdminActions& actions);
  // Feeds the plots.
  void sample(const Report& report);

 private:
  History history_;
};

}  // namespace kubefront::observe
