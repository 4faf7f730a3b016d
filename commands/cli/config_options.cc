#include "commands/cli/config_options.h"

namespace kubefront::cli {

std::vector<Option> config_options() {
  return {
      {"--config", "FILE", "The configuration file; flags override it"},
      {.name = "--backend", .value_name = "HOST:PORT", .help = "An apiserver", .repeatable = true},
      {"--pki", "DIR", "The folder that `certs issue` wrote"},
      {.name = "--listen",
       .value_name = "IP:PORT",
       .help = "Where clients connect; default 0.0.0.0:6443",
       .repeatable = true},
      {"--admin", "IP:PORT", "Health, metrics and status, or off (default 127.0.0.1:9443)"},
      {"--mode", "MODE", "terminate (default) or passthrough"},
      {"--workers", "N", "Worker threads (default: the CPUs this process may use)"},
      {"--state-dir", "DIR", "Where blocks, throttles and drains are saved (default: nowhere)"},
  };
}

config::Flags config_flags(const Arguments& arguments) {
  if (!arguments.has("--config") && !arguments.has("--backend")) {
    throw UsageError("give --config FILE, or --backend HOST:PORT for each apiserver");
  }
  const auto given = [&](const std::string& name) {
    return arguments.has(name) ? std::optional(arguments.value(name)) : std::nullopt;
  };
  return {.config = given("--config"),
          .backends = arguments.values("--backend"),
          .listen = arguments.values("--listen"),
          .pki = given("--pki"),
          .admin = given("--admin"),
          .mode = given("--mode"),
          .workers = given("--workers"),
          .state_dir = given("--state-dir")};
}

files::HostPort parse_listener(const std::string& text) {
  files::HostPort address = files::parse_host_port(text);
  if (!address.is_ip()) throw Error("give an IP address and a port, such as 0.0.0.0:8443");
  return address;
}

}  // namespace kubefront::cli
