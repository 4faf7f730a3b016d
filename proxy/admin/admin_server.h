#pragma once

#include <functional>
#include <string>

#include "proxy/admin/plain_server.h"
#include "proxy/admin/proxy_header_filter.h"

namespace kubefront::admin {

// Carries the admin site over plain HTTP/1.1, on the main thread. Any account on the host can reach
// it, so it changes nothing, and names callers only to a request that bears the page's secret.
class AdminServer {
 public:
  using Receive = std::function<void(const Report&)>;
  // May call back later, once every worker has answered.
  using MakeReport = std::function<void(const ReportParts&, Receive)>;

  // Makes a secret if there is no `inherited_secret`. Throws Error.
  AdminServer(net::Loop& loop, MakeReport make_report, const std::string& inherited_secret);

  void serve(Descriptor socket, bool metrics_listener, bool may_send_proxy_header);
  void answer(const http::Head& head, Access access, const PlainServer::Respond& respond);
  // Closes each connection after its next response, or soon if it is idle.
  void drain() { server_.drain(); }

  const std::string& secret() const { return secret_; }
  // It may be shown to anyone.
  std::string instance_id() const;

 private:
  void serve_http(Descriptor socket, bool metrics_listener);
  Access access_of(const http::Head& head) const;
  void sample();

  MakeReport make_report_;
  const std::string secret_;
  AdminSite site_;
  PlainServer server_;
  ProxyHeaderFilter proxy_headers_;
  net::Timer sampler_;
};

}  // namespace kubefront::admin
