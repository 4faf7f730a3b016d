#include <fmt/format.h>

#include "commands/cli/admin_client.h"
#include "commands/cli/commands.h"
#include "commands/doctor/doctor.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/config/load.h"
#include "proxy/discovery/cache.h"

namespace kubefront::cli {
namespace {

void add_discovered_backends(config::Config& config) {
  if (!config.discovery || config.discovery->cache.empty()) return;
  try {
    const std::vector<files::HostPort> cached = discovery::load_cache(config.discovery->cache);
    config.backends.insert(config.backends.end(), cached.begin(), cached.end());
  } catch (const Error& error) {
    warn(error.what());
  }
}

// Some faults show only in the traffic, such as a rule that refuses tokens which it cannot name.
void add_warnings_of_instance(const config::Config& config, doctor::Findings& findings) {
  try {
    for (const std::string& warning : AdminClient(config).status().warnings) {
      const size_t fix = warning.rfind("; ");
      doctor::Reporter(findings, "the running kubefront")
          .warn("instance", warning.substr(0, fix),
                fix != std::string::npos ? warning.substr(fix + 2) : "see its log");
    }
  } catch (const Error&) {
    // doctor also runs before the first start, and on other hosts.
  }
}

int doctor(const Arguments& arguments) {
  if (arguments.has("--context") && !arguments.has("--kubeconfig")) {
    throw UsageError("--context goes with --kubeconfig");
  }
  config::Config config = config::load({.config = arguments.value("--config")});
  add_discovered_backends(config);
  if (const auto endpoint = arguments.address("--endpoint")) config.endpoint = endpoint;
  const auto kubeconfig = arguments.parse("--kubeconfig", [&](const std::string& path) {
    return client::load_kubeconfig(path, arguments.value("--context"), client::Plugins::kRun);
  });

  doctor::Findings findings = doctor::diagnose(config, kubeconfig);
  add_warnings_of_instance(config, findings);
  const bool as_json = arguments.value("--output") == "json";
  fmt::print("{}", as_json ? doctor::to_json(findings) : doctor::to_text(findings));
  return doctor::is_healthy(findings) ? kExitSuccess : kExitFailure;
}

}  // namespace

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Say why it does not work, and what to type",
      .description =
          "Checks our certificates, each backend and the endpoint; with --kubeconfig, the\n"
          "cluster's own records too. Changes nothing. Exits 1 if it finds an error.",
      .examples = {"kubefront doctor --config kubefront.yaml --kubeconfig admin.conf"},
      .options = {{.name = "--config",
                   .value_name = "FILE",
                   .help = "The proxy's configuration",
                   .required = true},
                  {"--kubeconfig", "FILE", "An administrator's kubeconfig"},
                  {"--context", "NAME", "A context other than its current one"},
                  {"--endpoint", "HOST:PORT",
                   "Where nodes reach kubefront (default: `endpoint`, or the kubeconfig's server)"},
                  output_option()},
      .run = doctor};
}

}  // namespace kubefront::cli
