#pragma once

#include <functional>

#include "proxy/admin/admin_site.h"
#include "proxy/base/owner_set.h"
#include "proxy/http/connection.h"

namespace kubefront::admin {

// Plain HTTP/1.1 on the main thread, for requests with no body.
class PlainServer {
 public:
  // May be called later, and after the client has left.
  using Respond = std::function<void(const AdminResponse&)>;
  using Handler = std::function<void(const http::Head&, Respond)>;

  PlainServer(net::Loop& loop, size_t url_bytes, size_t max_connections = 128);
  ~PlainServer();

  void serve(Descriptor socket, Handler handler);
  // Closes each connection after its next response, or soon if it is idle.
  void drain();

 private:
  class Connection;

  void tick();

  net::Loop& loop_;
  const http::ServerLimits limits_;
  const size_t max_connections_;
  OwnerSet<Connection> connections_;
  net::Timer ticker_;
};

}  // namespace kubefront::admin
