#include <fmt/format.h>

#include "commands/cli/cluster_option.h"
#include "commands/cli/commands.h"
#include "commands/cli/examination.h"
#include "commands/doctor/service_user.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/config/load.h"

namespace kubefront::cli {
namespace {

int doctor(const Arguments& arguments) {
  if (arguments.has("--context") && !arguments.has("--kubeconfig")) {
    throw UsageError("--context goes with --kubeconfig");
  }
  config::Config config =
      config::load({.config = arguments.value("--config", doctor::kPackagesConfig)});
  if (const auto endpoint = arguments.address("--endpoint")) config.endpoint = endpoint;
  const auto kubeconfig = arguments.parse("--kubeconfig", [&](const std::string& path) {
    return client::load_kubeconfig(path, arguments.value("--context"), client::Plugins::kRun);
  });

  const doctor::Findings findings = examine(config, kubeconfig, arguments.has("--endpoint"));
  const bool as_json = arguments.value("--output") == "json";
  fmt::print("{}", as_json
                       ? with_cluster_key(doctor::to_json(findings), arguments.value("--cluster"))
                       : doctor::to_text(findings));
  return doctor::is_healthy(findings) ? kExitSuccess : kExitFailure;
}

}  // namespace

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Say why it does not work, and what to type",
      .description =
          "Checks this host's process, files and certificates, its peers, each backend and\n"
          "the endpoint; with --kubeconfig, the cluster's own records too. Changes nothing.\n"
          "Exits 1 if it finds an error.",
      .examples = {"kubefront doctor",
                   "kubefront doctor --config kubefront.yaml --kubeconfig admin.conf"},
      .options = {{"--config", "FILE",
                   fmt::format("The proxy's configuration (default {})", doctor::kPackagesConfig)},
                  {"--kubeconfig", "FILE", "An administrator's kubeconfig"},
                  {"--context", "NAME", "A context other than its current one"},
                  {"--endpoint", "HOST:PORT",
                   "Where nodes reach kubefront (default: `endpoint`, or the kubeconfig's server)"},
                  output_option()},
      .run = doctor};
}

}  // namespace kubefront::cli
