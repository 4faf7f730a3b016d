#pragma once

#include <sys/socket.h>

#include "files/error.h"
#include "proxy/control/control_socket.h"
#include "proxy/server/admin_server.h"
#include "proxy/server/operator_state.h"
#include "proxy/server/plain_server.h"

namespace kubefront::server {

// Serves the commands on the control socket: all that the admin site has, with names, and the only
// routes that change anything. Each change is logged with its sender's uid.
//
//   GET /rules
//   PUT /rules?change=JSON                 {rule, seconds, force}
//   DELETE /rules?change=JSON              {rule}
//   POST /drain?backend=NAME[&force=true]
//   POST /undrain?backend=NAME
//   GET /link                              the status page's address, with its secret
//
// A change may also have `login=NAME`, which the log shows beside the uid.
class ControlServer {
 public:
  class Backends {
   public:
    virtual std::vector<health::BackendReport> describe_backends() const = 0;
    // Throws Error.
    virtual void set_draining(const std::string& address, bool draining) = 0;

   protected:
    ~Backends() = default;
  };

  ControlServer(net::Loop& loop, const config::Config& config, OperatorState& state,
                WorkerPool& workers, Backends& backends, AdminServer& admin);

  // Opens the socket for `config`, unless the present one will do. Throws Error.
  std::unique_ptr<control::ControlSocket> prepare(
      const config::Config& config, const control::ControlSocket::Predecessor& predecessor = {});
  void commit(std::unique_ptr<control::ControlSocket> socket);
  // Null if there is none.
  const control::ControlSocket* socket() const { return socket_.get(); }
  // A new process has its own socket in place.
  void hand_over();

 private:
  struct Change;
  using Respond = PlainServer::Respond;

  void serve(Descriptor socket);
  void handle(const http::Head& head, const ucred& peer, const Respond& respond);
  std::string page_link() const;
  void change_drain(std::string_view query, bool draining, const std::string& by,
                    const Respond& respond);
  void change_rule(const Change& change, bool puts, const Respond& respond);
  void refuse(const Error& error, const Respond& respond) const;
  void put(const Change& change, const rules::Impact& impact, const Respond& respond);
  void remove(const Change& change, const rules::Impact& impact, const Respond& respond);
  void confirm(const Change& change, bool changed, const rules::Impact& impact,
               const Respond& respond);

  net::Loop& loop_;
  const config::Config& config_;
  OperatorState& state_;
  WorkerPool& workers_;
  Backends& backends_;
  AdminServer& admin_;
  PlainServer server_;
  std::unique_ptr<control::ControlSocket> socket_;
};

}  // namespace kubefront::server
