#include "proxy/supervisor/runtime.h"

#include "proxy/admin/old_process_socket.h"
#include "tls/digest.h"
#include "version.h"

namespace kubefront::supervisor {

Runtime::Runtime(net::Loop& main_loop, config::Config first, process::ParentProcess& parent,
                 const HotRestartState& inherited, admin::AdminServer::MakeReport make_report,
                 admin::ControlServer::Reload reload)
    : loop(main_loop),
      page_secret(inherited.page_secret.empty() ? tls::random_secret() : inherited.page_secret),
      config(std::move(first)),
      cluster(loop, config, *this),
      pods_listing(inherited.instance),
      listeners(loop, *this, parent.take_sockets()),
      workers(loop, config, cluster.credentials(),
              [this](net::Transport::Parts connection, const std::string& ip) {
                peering.mesh().accept_peer(std::move(connection), ip);
              }),
      peering(loop, config, admin::AdminServer::instance_id_for(page_secret), workers,
              cluster.health(), admin, operator_state),
      admin(loop, std::move(make_report), page_secret, peering.mesh()),
      files(loop),
      operator_state(loop, config, files, workers, cluster.health(), peering),
      control(loop, config, operator_state, peering, cluster.health(), admin, std::move(reload)),
      api_services_(kube::CustomResources::Kind::kApiService,
                    workers.shared().sharing.custom_resources),
      definitions_(kube::CustomResources::Kind::kDefinition,
                   workers.shared().sharing.custom_resources),
      strain_monitor_(loop, cluster.health(), workers.shared().admission.lists) {
  listeners.prepare(config);
  cluster.health().inherit(inherited.history);
  peering.mesh().use(cluster.credentials()->pki);
  if (parent.is_upgrade()) operator_state.set_standing(admin::OperatorState::Standing::kFollowing);
  unpublished_socket = control.prepare(config, {parent.is_upgrade(), inherited.runtime_folder});
  const bool is_linked =
      unpublished_socket &&
      admin::OldProcessSocket::link_all(unpublished_socket->meeting_place(), peering.mesh());
  // What the old process could not save comes over the link, and the file may be unusable.
  restore_state(inherited, !(is_linked && inherited.has_unsaved_changes));
  // In an upgrade, the old process answers commands until this one has taken over.
  if (!parent.is_upgrade()) control.commit(std::move(unpublished_socket));
  log::info("kubefront started", {{"version", kVersion},
                                  {"mode", to_string(config.mode)},
                                  {"workers", std::to_string(workers.size())}});
  listeners.commit(config);
}

void Runtime::restore_state(const HotRestartState& inherited, bool reads_file) {
  // These give way to any change that the file or a link brings.
  operator_state.merge(
      admin::Ledger::from_json({{"rules", admin::Json::array()}, {"drained", inherited.drained}}));
  if (reads_file && !config.state_dir.empty()) {
    const admin::State saved = admin::load_state(config.state_dir);
    operator_state.adopt(saved);
    peering.mesh().remember(saved.peers);
  }
  operator_state.reconfigure();
}

void Runtime::reconfigure_workers() {
  for (const auto& worker : workers) worker->reconfigure(config, cluster.credentials());
  peering.mesh().use(cluster.credentials()->pki);
}

void Runtime::update_pods_listing() {
  if (phase != Phase::kServing && phase != Phase::kAnnouncingStop) return;
  pods_listing.update(config, *cluster.credentials(), not_ready_reason().empty(), loop.now());
}

void Runtime::update_renewal() {
  const bool is_wanted = config.renew_certificates || config.follows_cluster_by_itself();
  const bool runs =
      is_wanted && config.mode == config::Mode::kTerminate && phase <= Phase::kServing;
  renewer.update({config, runs ? cluster.credentials()->pki : nullptr, ready_backends_});
  if (!config.follows_cluster_by_itself()) return peering.mesh().expect({});
  if (runs) peering.mesh().expect(renewer.standing().instances);
}

void Runtime::follow_custom_resources() {
  for (cluster::CustomResourceWatcher* watcher : {&api_services_, &definitions_})
    watcher->update(config, cluster.credentials()->pki, usable_backends_, loop.now());
}

std::string Runtime::not_ready_reason() const {
  if (phase > Phase::kServing && !has_handed_over) return "kubefront is stopping";
  return cluster.not_ready_reason();
}

std::string Runtime::why_unfit() const {
  return cluster.health().uses_drained() ? "only drained backends are ready" : not_ready_reason();
}

void Runtime::on_accepted(Listeners::Role role, Descriptor socket, const net::Address& peer) {
  if (role == Listeners::Role::kProxy) return workers.serve(std::move(socket), peer);
  admin.serve(std::move(socket), role == Listeners::Role::kMetrics,
              config.may_send_proxy_header(peer.ip()));
}

void Runtime::on_backends_changed(const upstream::BackendSet& backends) {
  for (const auto& worker : workers) worker->update(backends);
  usable_backends_.clear();
  ready_backends_.clear();
  for (const upstream::BackendStatus& status : backends.backends) {
    if (!status.usable) continue;
    usable_backends_.push_back(status.backend->address().host_port());
    if (status.ready) ready_backends_.push_back(usable_backends_.back());
  }
  follow_custom_resources();
  operator_state.note_backends(backends);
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
