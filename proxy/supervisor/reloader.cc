#include "proxy/supervisor/reloader.h"

#include <system_error>

#include "files/error.h"
#include "proxy/process/host.h"

namespace kubefront::supervisor {
namespace {

Descriptor open_access_log(const config::Config& config) {
  try {
    return log::open_access_log(config.log);
  } catch (const std::system_error& error) {
    throw Error(std::string(error.what()) + "; fix `log.access` or its folder's permissions");
  }
}

void require_reloadable(const config::Config& present, const config::Config& next) {
  if (next.mode != present.mode) {
    throw Error("`mode` cannot change in a reload; send SIGUSR2 to start a new process with it");
  }
  if (next.state_dir != present.state_dir && !present.state_dir.empty()) {
    throw Error(
        "`state_dir` cannot change in a reload, since that would drop its rules; copy its "
        "files, and send SIGUSR2 to start a new process with it");
  }
}

}  // namespace

config::Config Reloader::load_first(const LoadConfig& load_config) {
  config::Config config = load_config();
  log::configure(config.log, open_access_log(config));
  return config;
}

void Reloader::reload() {
  process::notify_systemd("RELOADING=1");
  auto next = std::make_shared<Files>();
  const auto read = [next, &load = load_config_, present = runtime_.config,
                     pki = runtime_.cluster.credentials()->folder] {
    next->config = load();
    require_reloadable(present, next->config);
    next->pki = cluster::PkiWatcher::read(next->config, *pki);
    if (next->config.state_dir != present.state_dir)
      next->state = admin::load_state(next->config.state_dir);
    next->access_log = open_access_log(next->config);
  };
  runtime_.files.run(read, [this, next](const std::string& problem) {
    if (runtime_.phase > Phase::kServing) return;
    try {
      if (!problem.empty()) throw Error(problem);
      apply(*next);
      runtime_.counts.add(kReloads);
      log::info("configuration reloaded");
    } catch (const Error& error) {
      runtime_.listeners.roll_back();
      runtime_.counts.add(kFailedReloads);
      log::error("reload failed, so the old configuration stays", {{"cause", error.what()}});
    }
    process::notify_systemd("READY=1");
  });
}

// Throws Error, and has then changed nothing.
void Reloader::apply(Files& next) {
  require_reloadable(runtime_.config, next.config);  // another reload may have come in between
  cluster::CredentialsPtr credentials =
      runtime_.cluster.credential_store().prepare(next.config, next.pki);
  std::unique_ptr<admin::ControlSocket> control_socket =
      runtime_.unpublished_socket ? nullptr : runtime_.control.prepare(next.config);
  runtime_.listeners.prepare(next.config);

  log::configure(next.config.log, std::move(next.access_log));
  if (next.config.workers != runtime_.config.workers) {
    log::warning("`workers` changes only in a new process; send SIGUSR2 to start one");
  }
  if (next.state && runtime_.config.state_dir.empty())
    runtime_.operator_state.adopt(*next.state, true);
  runtime_.config = std::move(next.config);
  runtime_.cluster.commit(std::move(credentials));
  runtime_.reconfigure_workers();
  runtime_.listeners.commit(runtime_.config);
  runtime_.operator_state.reconfigure();
  runtime_.control.commit(std::move(control_socket));
  runtime_.update_pods_listing();
}

}  // namespace kubefront::supervisor
