#include <fmt/core.h>

#include "certs/inspect.h"
#include "commands/cli/cluster_option.h"
#include "commands/cli/commands.h"
#include "proxy/client/http.h"
#include "tls/pem.h"

namespace kubefront::cli {
namespace {

namespace fs = std::filesystem;

void add_server(certs::Inspector& inspector, const std::string& target) {
  client::Server server;
  server.address = files::parse_host_port(target);
  server.security = client::Security::kUnverifiedTls;
  const client::Reply reply = client::send(server, {.path = "/version"});
  const std::string address = server.address.to_string();
  if (reply.peer_chain.empty()) {
    inspector.add_problem(fmt::format("{} showed no certificate: {}", address, reply.problem));
  } else {
    inspector.add_served(address, server.address.host, reply.peer_chain);
  }
}

void add_target(certs::Inspector& inspector, const std::string& target) {
  std::error_code ignored;
  const bool looks_like_address =
      target.find("://") != target.npos ||
      (target.find(':') != target.npos && target.find('/') == target.npos);
  if (fs::is_directory(target, ignored)) {
    inspector.add_folder(target);
  } else if (tls::is_present(target)) {
    inspector.add_file(target);
  } else if (looks_like_address) {
    add_server(inspector, target);
  } else {
    inspector.add_problem(target + " does not exist; for a server, write HOST:PORT");
  }
}

int inspect(const Arguments& arguments) {
  certs::Expectations expected;
  if (arguments.has("--ca")) expected.cas = tls::read_certificates(arguments.value("--ca"));
  expected.key_file = arguments.value("--key");
  if (const auto endpoint = arguments.address("--endpoint")) expected.host = endpoint->host;
  if (const auto time = arguments.parse("--expires-within", files::parse_duration)) {
    expected.remaining = std::chrono::floor<std::chrono::seconds>(*time);
  }
  certs::Inspector inspector(std::move(expected));
  for (const std::string& target : arguments.values("TARGET")) add_target(inspector, target);
  const certs::Inspection inspection = std::move(inspector).finish();
  const bool as_json = arguments.value("--output") == "json";
  fmt::print("{}", as_json
                       ? with_cluster_key(certs::to_json(inspection), arguments.value("--cluster"))
                       : certs::to_text(inspection));
  return inspection.ok() ? kExitSuccess : kExitFailure;
}

}  // namespace

Command certs_inspect_command() {
  return {
      .name = "certs inspect",
      .summary = "Show and check certificates in files, a folder or a live server",
      .description = "Exits with 1 when something is wrong.",
      .examples = {"kubefront certs inspect /etc/kubefront/pki --expires-within 30d",
                   "kubefront certs inspect api.example.com:6443 --ca ca.crt -o json"},
      .options = {{.name = "TARGET",
                   .value_name = "FILE",
                   .help = "A file, a folder or HOST:PORT",
                   .required = true,
                   .repeatable = true},
                  {"--ca", "FILE", "The CAs to verify with (default: those beside a file)"},
                  {"--key", "FILE", "The key that must match (default: the .key beside a file)"},
                  {"--endpoint", "HOST", "The name that serving certificates must have"},
                  {"--expires-within", "DURATION",
                   "Fail if a certificate expires within this time"},
                  output_option()},
      .run = inspect,
  };
}

}  // namespace kubefront::cli
