#pragma once

#include <functional>
#include <string>

#include "proxy/admin/json.h"
#include "proxy/admin/plain_server.h"
#include "proxy/admin/proxy_header_filter.h"
#include "proxy/peers/mesh.h"

namespace kubefront::admin {

// Carries the admin site over plain HTTP/1.1, on the main thread. Any account on the host can reach
// it, so it changes nothing, and names callers only to a request that bears the page's secret.
class AdminServer {
 public:
  using Receive = std::function<void(const Report&)>;
  // May call back later, once every worker has answered.
  using MakeReport = std::function<void(const ReportParts&, Receive)>;

  // It may be shown to anyone.
  static std::string instance_id_for(const std::string& secret);

  AdminServer(net::Loop& loop, MakeReport make_report, std::string secret, peers::Mesh& mesh);

  void serve(Descriptor socket, bool metrics_listener, bool may_send_proxy_header);
  // Its reports cover all processes of all instances.
  void answer(const http::Head& head, Access access, const PlainServer::Respond& respond);
  // This process's part of such a report; null if there is no such report.
  void read_own(const std::string& target, bool with_names, std::function<void(Json)> receive);
  // Closes each connection after its next response, or soon if it is idle.
  void drain() { server_.drain(); }

  const std::string& secret() const { return secret_; }

 private:
  void serve_http(Descriptor socket, bool metrics_listener);
  Access access_of(const http::Head& head) const;
  void answer_own(const AdminRequest& request, PlainServer::Respond respond);
  void ask_others(const AdminRequest& request, peers::Questions::Done done);
  void sample();

  MakeReport make_report_;
  const std::string secret_;
  peers::Mesh& mesh_;
  // By path: those with no secret who wait for the same answers.
  std::map<std::string, std::vector<peers::Questions::Done>> strangers_;
  AdminSite site_;
  PlainServer server_;
  ProxyHeaderFilter proxy_headers_;
  net::Timer sampler_;
};

}  // namespace kubefront::admin
