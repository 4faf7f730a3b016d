#include <fmt/format.h>

#include "commands/doctor/checks.h"
#include "proxy/client/describe.h"

// Whether clients reach a kubefront that works.
namespace kubefront::doctor {
namespace {

client::Server as_client_of_endpoint(const Setup& setup) {
  client::Server server = setup.anonymously(*setup.config.endpoint);
  server.name.clear();
  if (const tls::SniPair* chosen = tls::find_sni_pair(*setup.sni, server.address.host)) {
    server.cas = {setup.sni, &chosen->pair.chain};
  }
  return server;
}

}  // namespace

void check_endpoint(const Setup& setup, Findings& findings) {
  if (!setup.config.endpoint) {
    Reporter(findings, "endpoint")
        .warn("endpoint", "not known, so nothing is checked against it",
              "set `endpoint` in the configuration, or pass --endpoint HOST:PORT");
    return;
  }
  const client::Server server = as_client_of_endpoint(setup);
  const client::Reply reply = client::send(server, {.path = "/version"});
  const Reporter reporter(findings, server.address.to_string());
  if (reply.failure == client::Failure::kUntrusted ||
      reply.failure == client::Failure::kWrongName) {
    reporter.fail(
        "endpoint", "clients refuse the endpoint's certificate: " + reply.problem,
        "see what serves there with `kubefront certs inspect " + server.address.to_string() + "`");
  } else if (!reply.answered()) {
    reporter.fail(
        "endpoint", "the endpoint does not answer from here: " + reply.problem,
        "start kubefront, and check the DNS record, firewall or balancer that leads to it");
  } else if (reply.status >= 500) {
    reporter.fail("endpoint", "the endpoint answers with " + client::describe_failure(reply),
                  "run `kubefront status` on its host");
  } else {
    reporter.ok("endpoint", "the endpoint answers");
  }
}

}  // namespace kubefront::doctor
