#pragma once

#include <sys/socket.h>

#include "files/error.h"
#include "proxy/admin/admin_server.h"
#include "proxy/admin/control_socket.h"
#include "proxy/admin/json.h"
#include "proxy/admin/operator_state.h"
#include "proxy/admin/peering.h"
#include "proxy/admin/plain_server.h"

namespace kubefront::admin {

// Serves the commands on the control socket: all that the admin site has, with names, and the only
// routes that change anything. Each change is logged with its sender's uid.
//
//   PUT /rules?change=JSON                 {rule, seconds, force}
//   DELETE /rules?change=JSON              {rule} or {name}
//   POST /reload
//   POST /drain?backend=NAME[&force=true]
//   POST /undrain?backend=NAME
//   GET /link                              the status page's address, with its secret
//
// A change may also have `login=NAME`, which the log shows beside the uid. Its answer comes
// when it is in force, and has `saved`, with `save_problem` if that is false, and `instances`.
class ControlServer {
 public:
  struct ReloadResult {
    std::string problem;            // empty if it has succeeded
    bool should_ask_again = false;  // another process has taken over meanwhile
    int new_pid = 0;                // if the change has needed a new process
  };
  using Reloaded = std::function<void(const ReloadResult&)>;
  using Reload = std::function<void(Reloaded)>;

  ControlServer(net::Loop& loop, const config::Config& config, OperatorState& state,
                Peering& peering, const health::HealthMonitor& health, AdminServer& admin,
                Reload reload);

  // Opens the socket for `config`, unless the present one will do. Throws Error.
  std::unique_ptr<ControlSocket> prepare(const config::Config& config,
                                         const ControlSocket::Predecessor& predecessor = {});
  void commit(std::unique_ptr<ControlSocket> socket);
  // Null if there is none.
  const ControlSocket* socket() const { return socket_.get(); }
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
  void reload(const std::string& by, const Respond& respond);
  void change_rule(Change change, bool puts, const Respond& respond);
  void refuse(const Error& error, const Respond& respond) const;
  void put(const Change& change, const admit::Impact& impact, const Respond& respond);
  void remove(const Change& change, const admit::Impact& impact, const Respond& respond);
  void respond_when_settled(std::function<Json()> make_answer, const Respond& respond);
  void confirm(const Change& change, bool changed, const admit::Impact& impact,
               const Respond& respond);

  net::Loop& loop_;
  const config::Config& config_;
  OperatorState& state_;
  Peering& peering_;
  const health::HealthMonitor& health_;
  AdminServer& admin_;
  Reload reload_;
  PlainServer server_;
  std::unique_ptr<ControlSocket> socket_;
};

}  // namespace kubefront::admin
