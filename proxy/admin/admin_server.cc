#include "proxy/admin/admin_server.h"

#include "tls/digest.h"

namespace kubefront::admin {

AdminServer::AdminServer(net::Loop& loop, MakeReport make_report,
                         const std::string& inherited_secret)
    : make_report_(std::move(make_report)),
      secret_(inherited_secret.empty() ? tls::random_secret() : inherited_secret),
      server_(loop, 4096),
      proxy_headers_(loop),
      sampler_(loop, Callback::to<&AdminServer::sample>(this)) {
  sampler_.start(0s);
}

std::string AdminServer::instance_id() const {
  return tls::to_hex(tls::sha256(secret_)).substr(0, 16);
}

void AdminServer::serve(Descriptor socket, bool metrics_listener, bool may_send_proxy_header) {
  if (!may_send_proxy_header) return serve_http(std::move(socket), metrics_listener);
  proxy_headers_.add(std::move(socket),
                     [=, this](Descriptor rest) { serve_http(std::move(rest), metrics_listener); });
}

void AdminServer::serve_http(Descriptor socket, bool metrics_listener) {
  server_.serve(std::move(socket),
                [=, this](const http::Head& head, const PlainServer::Respond& respond) {
                  answer(head, metrics_listener ? Access::kMetrics : access_of(head), respond);
                });
}

// It compares digests, so that the time taken tells nothing of the secret.
Access AdminServer::access_of(const http::Head& head) const {
  const bool has_secret =
      tls::sha256(head.get(http::Name::kAuthorization)) == tls::sha256("Bearer " + secret_);
  return has_secret ? Access::kNames : Access::kHealth;
}

void AdminServer::answer(const http::Head& head, Access access,
                         const PlainServer::Respond& respond) {
  const AdminRequest request{std::string(head.method()), std::string(head.target()), access};
  make_report_(AdminSite::parts_for(request), [this, request, respond](const Report& report) {
    respond(site_.respond(request, report));
  });
}

void AdminServer::sample() {
  make_report_({.stats = true}, [this](const Report& report) { site_.sample(report); });
  sampler_.start(AdminSite::kSampleInterval);
}

}  // namespace kubefront::admin
