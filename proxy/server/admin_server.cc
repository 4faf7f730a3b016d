#include "proxy/server/admin_server.h"

namespace kubefront::server {

AdminServer::AdminServer(net::Loop& loop, Source& source)
    : source_(source),
      server_(loop, 4096),
      proxy_headers_(loop),
      sampler_(loop, Callback::to<&AdminServer::sample>(this)) {
  sampler_.start(0s);
}

void AdminServer::serve(Descriptor socket, const net::Address& peer, bool metrics_listener,
                        bool may_send_proxy_header) {
  const bool is_local = peer.is_loopback();
  if (!may_send_proxy_header) return serve_http(std::move(socket), is_local, metrics_listener);
  // What a balancer on this host relays is not local.
  proxy_headers_.add(std::move(socket), [=, this](Descriptor rest, bool had_header) {
    serve_http(std::move(rest), is_local && !had_header, metrics_listener);
  });
}

void AdminServer::serve_http(Descriptor socket, bool from_loopback, bool metrics_listener) {
  server_.serve(std::move(socket),
                [this, metrics_listener, from_loopback](const http::Head& head,
                                                        const PlainServer::Respond& respond) {
                  observe::AdminRequest request{.method = std::string(head.method()),
                                                .target = std::string(head.target()),
                                                .host = std::string(head.authority()),
                                                .from_loopback = from_loopback,
                                                .metrics_listener = metrics_listener};
                  head.for_each([&](const http::Field& field) {
                    request.headers.emplace_back(field.name, field.value);
                  });
                  source_.make_report(observe::AdminSite::parts_for(request),
                                      [this, request, respond](const observe::Report& report) {
                                        respond(site_.respond(request, report, source_));
                                      });
                });
}

void AdminServer::sample() {
  source_.make_report({.stats = true},
                      [this](const observe::Report& report) { site_.sample(report); });
  sampler_.start(observe::AdminSite::kSampleInterval);
}

}  // namespace kubefront::server
