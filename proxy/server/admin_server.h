#pragma once

#include "proxy/net/address.h"
#include "proxy/server/plain_server.h"
#include "proxy/server/proxy_header_filter.h"

namespace kubefront::server {

// Carries the admin site over plain HTTP/1.1, on the main thread.
class AdminServer {
 public:
  class Source : public observe::AdminActions {
   public:
    using Receive = std::function<void(const observe::Report&)>;
    // May call back later, once every worker has answered.
    virtual void make_report(const observe::ReportParts& parts, Receive receive) = 0;

   protected:
    ~Source() = default;
  };

  AdminServer(net::Loop& loop, Source& source);

  void serve(Descriptor socket, const net::Address& peer, bool metrics_listener,
             bool may_send_proxy_header);
  // Closes each connection after its next response, or soon if it is idle.
  void drain() { server_.drain(); }

 private:
  void serve_http(Descriptor socket, bool from_loopback, bool metrics_listener);
  void sample();

  Source& source_;
  observe::AdminSite site_;
  PlainServer server_;
  ProxyHeaderFilter proxy_headers_;
  net::Timer sampler_;
};

}  // namespace kubefront::server
