#include "commands/cli/examination.h"

#include "commands/cli/control_client.h"
#include "commands/doctor/host_checks.h"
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

// Every node holds watches, and a stranger none. Passthrough mode sees only tunnels, of anybody.
bool has_clients(const doctor::Process& process) {
  if (process.reach != doctor::Process::Reach::kAnswers) return false;
  return std::ranges::any_of(
      process.status.value("backends", nlohmann::json::array()), [](const nlohmann::json& each) {
        return each.value("open_watches", 0) + each.value("open_tunnels", 0) > 0;
      });
}

}  // namespace

doctor::Findings examine(config::Config config, const std::optional<client::Server>& kubeconfig,
                         bool may_be_elsewhere) {
  doctor::Findings findings;
  doctor::check_files(config, findings);
  add_discovered_backends(config, findings);
  const doctor::Process process = ask_process(config);
  std::ranges::move(doctor::diagnose(config, kubeconfig, has_clients(process)),
                    std::back_inserter(findings));
  doctor::check_process(config, process, may_be_elsewhere, findings);
  return findings;
}

}  // namespace kubefront::cli
