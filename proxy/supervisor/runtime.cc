#include "proxy/supervisor/runtime.h"

#include "version.h"

namespace kubefront::supervisor {

Runtime::Runtime(net::Loop& main_loop, config::Config first, process::ParentProcess& parent,
                 const HotRestartState& inherited, admin::AdminServer::MakeReport make_report)
    : loop(main_loop),
      config(std::move(first)),
      cluster(loop, config, *this),
      pods_listing(inherited.instance),
      listeners(loop, *this, parent.take_sockets()),
      workers(loop, config, cluster.credentials()),
      admin(loop, std::move(make_report), inherited.page_secret),
      files(loop),
      operator_state(loop, config, files, workers, cluster.health()),
      control(loop, config, operator_state, workers, cluster.health(), admin),
      strain_monitor_(loop, cluster.health(), workers.shared().admission.lists) {
  listeners.prepare(config);
  cluster.health().inherit(inherited.history);
  restore_state(inherited);
  unpublished_socket = control.prepare(config, {parent.is_upgrade(), inherited.runtime_folder});
  // In an upgrade, the old process answers commands until this one has taken over.
  if (!parent.is_upgrade()) control.commit(std::move(unpublished_socket));
  log::info("kubefront started", {{"version", kVersion},
                                  {"mode", to_string(config.mode)},
                                  {"workers", std::to_string(workers.size())}});
  listeners.commit(config);
}

void Runtime::restore_state(const HotRestartState& inherited) {
  const bool is_saved = inherited.unsaved_state.empty();
  admin::State state;
  if (!is_saved) state = admin::parse_state(inherited.unsaved_state);
  if (is_saved && !config.state_dir.empty()) state = admin::load_state(config.state_dir);
  for (const std::string& address : inherited.drained) operator_state.set_draining(address, true);
  operator_state.adopt(std::move(state), is_saved);
  operator_state.reconfigure();
}

void Runtime::reconfigure_workers() {
  for (const auto& worker : workers) worker->reconfigure(config, cluster.credentials());
}

void Runtime::update_pods_listing() {
  if (phase != Phase::kServing && phase != Phase::kAnnouncingStop) return;
  pods_listing.update(config, *cluster.credentials(), not_ready_reason().empty(), loop.now());
}

std::string Runtime::not_ready_reason() const {
  if (phase > Phase::kServing && !has_handed_over) return "kubefront is stopping";
  return cluster.not_ready_reason();
}

void Runtime::on_accepted(Listeners::Role role, Descriptor socket, const net::Address& peer) {
  if (role == Listeners::Role::kProxy) return workers.serve(std::move(socket), peer);
  admin.serve(std::move(socket), role == Listeners::Role::kMetrics,
              config.may_send_proxy_header(peer.ip()));
}

void Runtime::on_backends_changed(const upstream::BackendSet& backends) {
  for (const auto& worker : workers) worker->update(backends);
  pods_listing.note_backends(backends);
  update_pods_listing();
}

void Runtime::on_credentials_changed(cluster::CredentialStore::Change change) {
  using Change = cluster::CredentialStore::Change;
  if (change == Change::kFolderRefused) return counts.add(kFailedReloads);
  if (change == Change::kFolder) counts.add(kReloads);
  reconfigure_workers();
}

}  // namespace kubefront::supervisor
