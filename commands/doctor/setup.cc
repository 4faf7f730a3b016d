#include "commands/doctor/checks.h"

namespace kubefront::doctor {

client::Server Setup::anonymously(const files::HostPort& address) const {
  client::Server server{.address = address, .name = config.backend_server_name};
  if (pki) {
    server.cas = {pki, &pki->cluster_cas};
  } else if (kubeconfig && kubeconfig->cas) {
    server.cas = kubeconfig->cas;
  } else {
    server.security = client::Security::kUnverifiedTls;
  }
  return server;
}

client::Server Setup::as_front_proxy(const files::HostPort& address) const {
  client::Server server = anonymously(address);
  if (has_front_proxy()) server.credentials.certificate = {pki, &*pki->front_proxy};
  return server;
}

client::Server Setup::as_administrator(const files::HostPort& address) const {
  client::Server server = anonymously(address);
  if (!kubeconfig) return server;
  if (kubeconfig->cas) server.cas = kubeconfig->cas;
  server.security = client::Security::kVerifiedTls;
  server.credentials = kubeconfig->credentials;
  return server;
}

client::Request Setup::with_identity(client::Request request, const std::string& group) const {
  request.headers.emplace(config.identity_headers.user, kDoctorUser);
  request.headers.emplace(config.identity_headers.group, group);
  return request;
}

}  // namespace kubefront::doctor
