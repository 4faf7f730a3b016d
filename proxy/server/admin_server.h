#pragma once

#include <functional>
#include <string>

#include "proxy/server/plain_server.h"
#include "proxy/server/proxy_header_filter.h"

namespace kubefront::server {

// Carries the admin site over plain HTTP/1.1, on the main thread. Any account on the host can reach
// it, so it changes nothing, and names callers only to a request that bears the page's secret.
class AdminServer {
 public:
  class Source {
   public:
    using Receive = std::function<void(const observe::Report&)>;
    // May call back later, once every worker has answered.
    virtual void make_report(const observe::ReportParts& parts, Receive receive) = 0;

   protected:
    ~Source() = default;
  };

  // Makes a secret if there is no `inherited_secret`. Throws Error.
  AdminServer(net::Loop& loop, Source& source, const std::string& inherited_secret);

  void serve(Descriptor socket, bool metrics_listener, bool may_send_proxy_header);
  void answer(const http::Head& head, observe::Access access, const PlainServer::Respond& respond);
  // Closes each connection after its next response, or soon if it is idle.
  void drain() { server_.drain(); }

  const std::string& secret() const { return secret_; }
  // It may be shown to anyone.
  std::string instance_id() const;

 private:
  void serve_http(Descriptor socket, bool metrics_listener);
  observe::Access access_of(const http::Head& head) const;
  void sample();

  Source& source_;
  const std::string secret_;
  observe::AdminSite site_;
  PlainServer server_;
  ProxyHeaderFilter proxy_headers_;
  net::Timer sampler_;
};

}  // namespace kubefront::server
