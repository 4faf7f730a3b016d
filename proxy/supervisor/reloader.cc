#include "proxy/supervisor/reloader.h"

#include <fmt/core.h>

#include <system_error>

#include "files/error.h"

namespace kubefront::supervisor {
namespace {

Descriptor open_access_log(const config::Config& config) {
  try {
    return log::open_access_log(config.log);
  } catch (const std::system_error& error) {
    throw Error(std::string(error.what()) + "; fix `log.access` or its folder's permissions");
  }
}

bool needs_new_process(const config::Config& present, const config::Config& next) {
  return next.mode != present.mode || next.workers != present.workers ||
         (next.state_dir != present.state_dir && !present.state_dir.empty());
}

admin::State read_new_state_dir(const std::filesystem::path& folder) {
  if (admin::has_control_socket(folder)) {
    throw Error(fmt::format("another kubefront or user has the state_dir {}; give each its own",
                            folder.string()));
  }
  return admin::load_state(folder);
}

}  // namespace

config::Config Reloader::load_first(const LoadConfig& load_config) {
  config::Config config = load_config();
  log::configure(config.log, open_access_log(config));
  return config;
}

void Reloader::reload(std::function<void(const Result&)> done) {
  auto next = std::make_shared<Files>();
  const auto read = [next, &load = load_config_, present = runtime_.config,
                     pki = runtime_.cluster.credentials()->folder] {
    next->config = load();
    if (next->config.mode == present.mode)
      next->pki = cluster::PkiWatcher::read(next->config, *pki);
    std::error_code ignored;
    const std::filesystem::path& state_dir = next->config.state_dir;
    if (!state_dir.empty() && state_dir != present.state_dir &&
        !equivalent(state_dir, present.state_dir, ignored))
      next->state = read_new_state_dir(state_dir);
    next->access_log = open_access_log(next->config);
  };
  runtime_.files.run(read, [this, next, done = std::move(done)](const std::string& problem) {
    if (runtime_.phase > Phase::kServing) return done({"kubefront is stopping"});
    if (!problem.empty()) return done({problem});
    if (needs_new_process(runtime_.config, next->config)) return done({.needs_new_process = true});
    try {
      apply(*next);
    } catch (const Error& error) {
      runtime_.listeners.roll_back();
      return done({error.what()});
    }
    done({});
  });
}

// Throws Error, and has then changed nothing.
void Reloader::apply(Files& next) {
  cluster::CredentialsPtr credentials =
      runtime_.cluster.credential_store().prepare(next.config, next.pki);
  std::unique_ptr<admin::ControlSocket> control_socket = runtime_.control.prepare(next.config);
  runtime_.listeners.prepare(next.config);

  log::configure(next.config.log, std::move(next.access_log));
  if (next.state) runtime_.operator_state.adopt(*next.state);
  runtime_.config = std::move(next.config);
  runtime_.cluster.commit(std::move(credentials));
  runtime_.reconfigure_workers();
  runtime_.listeners.commit(runtime_.config);
  runtime_.peering.reconfigure();
  runtime_.operator_state.reconfigure();
  runtime_.control.commit(std::move(control_socket));
  runtime_.update_pods_listing();
}

}  // namespace kubefront::supervisor
