#pragma once

#include "proxy/control/control_socket.h"
#include "proxy/server/operator_state.h"
#include "proxy/server/plain_server.h"

namespace kubefront::server {

// Serves `block`, `throttle` and their kin, on the control socket and nowhere else:
//
//   GET /rules
//   PUT /rules?change=JSON      {rule, login, seconds, force}
//   DELETE /rules?change=JSON   {rule, login}
class ControlServer {
 public:
  ControlServer(net::Loop& loop, const config::Config& config, OperatorState& state,
                WorkerPool& workers);

  // Opens the socket for `config`, if it needs one and there is none. Throws Error.
  std::unique_ptr<control::ControlSocket> prepare(const config::Config& config, bool takes_over);
  void commit(std::unique_ptr<control::ControlSocket> socket);
  // A new process has its own socket in place.
  void hand_over();

 private:
  struct Change;
  using Respond = PlainServer::Respond;

  void serve(Descriptor socket);
  void handle(const http::Head& head, const std::string& peer, const Respond& respond);
  void put(const Change& change, const rules::Impact& impact, const Respond& respond);
  void remove(const Change& change, const rules::Impact& impact, const Respond& respond);
  void confirm(const Change& change, bool changed, const rules::Impact& impact,
               const Respond& respond);

  net::Loop& loop_;
  const config::Config& config_;
  OperatorState& state_;
  WorkerPool& workers_;
  PlainServer server_;
  std::unique_ptr<control::ControlSocket> socket_;
};

}  // namespace kubefront::server
