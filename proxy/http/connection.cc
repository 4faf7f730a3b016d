#include "proxy/http/connection.h"

#include "proxy/http/h1_client.h"
#include "proxy/http/h1_server.h"
#include "proxy/http/h2_client.h"
#include "proxy/http/h2_server.h"

namespace kubefront::http {

std::unique_ptr<ServerConnection> make_server(net::Loop& loop, net::Transport& transport,
                                              const ServerLimits& limits,
                                              ServerConnection::Owner& owner) {
  if (transport.chose_http2()) return std::make_unique<H2Server>(loop, transport, limits, owner);
  return std::make_unique<H1Server>(loop, transport, limits, owner);
}

std::unique_ptr<ClientConnection> make_client(net::Loop& loop, net::Transport& transport,
                                              ClientConnection::Owner& owner) {
  if (transport.chose_http2()) return std::make_unique<H2Client>(loop, transport, owner);
  return std::make_unique<H1Client>(transport, owner);
}

}  // namespace kubefront::http
