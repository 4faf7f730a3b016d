#include <fmt/format.h>

#include "commands/doctor/checks.h"
#include "proxy/client/describe.h"
#include "proxy/config/clusters.h"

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

// The endpoint may lead to another host, and so says nothing about this one's router.
void check_router(const Setup& setup, Findings& findings) {
  if (!setup.config.routed || !setup.config.endpoint) return;
  client::Server server = as_client_of_endpoint(setup);
  server.name = server.address.host;
  server.address = setup.config.listen.front().on_this_host();
  const client::Reply reply = client::send(server, client::Request());
  const Reporter reporter(findings, "this host's router");
  if (reply.answered()) return reporter.ok("router", "hands over this cluster's clients");
  reporter.fail("router",
                fmt::format("does not lead to this cluster at {}: {}", server.address.to_string(),
                            reply.problem),
                fmt::format("start {0}, and read `journalctl -u {0}`", config::kRouterUnit));
}

void check_endpoint(const Setup& setup, bool has_clients, Findings& findings) {
  if (!setup.config.endpoint) {
    Reporter(findings, "endpoint")
        .warn("endpoint", "not known, so nothing is checked against it",
              "set `endpoint` in the configuration, or pass --endpoint HOST:PORT");
    return;
  }
  const client::Server server = as_client_of_endpoint(setup);
  const client::Reply reply = client::send(server, {.path = "/version"});
  const Reporter reporter(findings, server.address.to_string());
  const std::string inspect = "`kubefront certs inspect " + server.address.to_string() + "`";
  const std::string try_elsewhere = "run " + inspect + " on a node";
  if (reply.failure == client::Failure::kUntrusted ||
      reply.failure == client::Failure::kWrongName) {
    reporter.fail("endpoint", "clients refuse the endpoint's certificate: " + reply.problem,
                  "see what serves there with " + inspect);
  } else if (reply.was_dropped && has_clients) {
    reporter.not_checked("endpoint",
                         "this host cannot reach it, as is usual behind a balancer that allows no "
                         "hairpin traffic; clients do reach kubefront",
                         try_elsewhere);
  } else if (!reply.answered()) {
    reporter.fail("endpoint", "the endpoint does not answer from here: " + reply.problem,
                  reply.was_dropped ? "check the firewall or balancer that leads to it; if that "
                                      "allows no hairpin traffic, " +
                                          try_elsewhere
                                    : "start kubefront, and check the DNS record, firewall or "
                                      "balancer that leads to it");
  } else if (reply.status >= 500) {
    reporter.fail("endpoint", "the endpoint answers with " + client::describe_failure(reply),
                  "run `kubefront status` on its host");
  } else {
    reporter.ok("endpoint", "the endpoint answers");
  }
}

}  // namespace kubefront::doctor
