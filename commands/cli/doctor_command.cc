#include <fmt/format.h>

#include "commands/cli/commands.h"
#include "commands/cli/control_client.h"
#include "commands/doctor/doctor.h"
#include "commands/doctor/host_checks.h"
#include "commands/doctor/service_user.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/config/load.h"
#include "proxy/discovery/cache.h"

namespace kubefront::cli {
namespace {

void add_discovered_backends(config::Config& config, doctor::Findings& findings) {
  if (!config.discovery || config.discovery->cache.empty()) return;
  try {
    const std::vector<files::HostPort> cached = discovery::load_cache(config.discovery->cache);
    config.backends.insert(config.backends.end(), cached.begin(), cached.end());
  } catch (const Error& error) {
    doctor::Reporter(findings, "the discovered backends")
        .not_checked("discovery", error.what(), "run this with sudo, or delete that file");
  }
}

// For a process that runs on flags, or in a container.
std::optional<doctor::Process> ask_admin_listener(const config::Config& config) {
  try {
    if (!config.admin) return std::nullopt;
    auto status = nlohmann::json::parse(Instance(config).read_public("/status"));
    if (status.value("/listen/0"_json_pointer, "") != config.listen.front().to_string())
      return std::nullopt;
    status.erase("config_digest");
    return doctor::Process{doctor::Process::Reach::kAnswers, "", std::move(status)};
  } catch (const Error&) {
    return std::nullopt;
  }
}

doctor::Process ask_process(const config::Config& config) {
  using Reach = doctor::Process::Reach;
  const Instance instance = Instance::that_runs_with(config.file);
  Reach failure = Reach::kAbsent;
  try {
    instance.connect();
    failure = Reach::kSilent;
    return {Reach::kAnswers, "", nlohmann::json::parse(ControlClient(instance).get("/status"))};
  } catch (const Instance::Forbidden& error) {
    return {Reach::kForbidden, error.what()};
  } catch (const Error& error) {
    return failure == Reach::kAbsent ? ask_admin_listener(config).value_or(doctor::Process{failure})
                                     : doctor::Process{failure, error.what()};
  }
}

int doctor(const Arguments& arguments) {
  if (arguments.has("--context") && !arguments.has("--kubeconfig")) {
    throw UsageError("--context goes with --kubeconfig");
  }
  config::Config config =
      config::load({.config = arguments.value("--config", doctor::kPackagesConfig)});
  doctor::Findings findings;
  doctor::check_files(config, findings);
  add_discovered_backends(config, findings);
  if (const auto endpoint = arguments.address("--endpoint")) config.endpoint = endpoint;
  const auto kubeconfig = arguments.parse("--kubeconfig", [&](const std::string& path) {
    return client::load_kubeconfig(path, arguments.value("--context"), client::Plugins::kRun);
  });

  std::ranges::move(doctor::diagnose(config, kubeconfig), std::back_inserter(findings));
  doctor::check_process(config, ask_process(config), arguments.has("--endpoint"), findings);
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
