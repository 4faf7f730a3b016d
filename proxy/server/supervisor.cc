#include "proxy/server/supervisor.h"

#include <malloc.h>

#include <csignal>
#include <system_error>

#include "files/error.h"
#include "proxy/net/descriptor_budget.h"
#include "proxy/process/host.h"
#include "version.h"

namespace kubefront::server {
namespace {

constexpr Duration kPhasePoll = 10ms;
// A stop waits no longer than this to leave the `kubernetes` Service.
constexpr Duration kLongestWithdrawal = 6s;

void configure_log(const log::Options& options) {
  try {
    log::configure(options);
  } catch (const std::system_error& error) {
    throw Error(std::string(error.what()) + "; fix `log.access` or its folder's permissions");
  }
}

config::Config load_first(const std::function<config::Config()>& load_config) {
  config::Config config = load_config();
  configure_log(config.log);
  return config;
}

const char* to_string(config::Mode mode) {
  return mode == config::Mode::kTerminate ? "terminate" : "passthrough";
}

// A backend that is no longer configured is shown while a worker still has work on it.
void add_removed_backends(observe::Report& report) {
  for (const auto& entry : report.stats.backends) {
    const std::string& address = entry.first;
    if (std::none_of(report.backends.begin(), report.backends.end(),
                     [&](const auto& backend) { return backend.address == address; })) {
      report.backends.push_back({.name = address,
                                 .address = address,
                                 .reason = "removed; its work is finishing",
                                 .since = report.now,
                                 .removed = true});
    }
  }
}

}  // namespace

Supervisor::Supervisor(const std::function<config::Config()>& load_config,
                       process::ParentProcess& parent)
    : load_config_(load_config),
      parent_(parent),
      inherited_(HotRestartState::from_text(parent.note())),
      signals_(loop_, [this](const Signal& signal) { on_signal(signal); }),
      config_(load_first(load_config)),
      cluster_(loop_, config_, *this),
      pods_listing_(inherited_.instance),
      listeners_(loop_, *this, parent.take_sockets()),
      admin_(loop_, *this, inherited_.page_secret),
      hot_restart_(loop_, Callback::to<&Supervisor::hand_over>(this)),
      tick_timer_(loop_, Callback::to<&Supervisor::tick>(this)),
      phase_timer_(loop_, Callback::to<&Supervisor::advance_phase>(this)),
      started_(tls::unix_now()) {
  listeners_.prepare(config_);
  workers_.emplace(loop_, config_, cluster_.credentials());
  caller_survey_.emplace(loop_, *workers_);
  watchdog_.emplace(loop_, *workers_);
  operator_state_.emplace(loop_, config_, *workers_, hot_restart_);
  ControlServer::Backends& backends = *this;
  control_.emplace(loop_, config_, *operator_state_, *workers_, backends, admin_);
  control_socket_ = control_->prepare(config_, {parent.is_upgrade(), inherited_.runtime_folder});
  // In an upgrade, the old process answers commands until this one has taken over.
  if (!parent.is_upgrade()) control_->commit(std::move(control_socket_));
  log::info("kubefront started", {{"version", kVersion},
                                  {"mode", to_string(config_.mode)},
                                  {"workers", std::to_string(workers_->size())}});
  listeners_.commit(config_);
  cluster_.health().inherit(inherited_.history);
  restore_drains(inherited_.drained);
  restore_drains(operator_state_->state().drained);
}

Supervisor::~Supervisor() {
  loop_.finish_turn();
}

void Supervisor::run() {
  // In an upgrade the old process serves meanwhile, so there is no hurry.
  enter(Phase::kStarting, parent_.is_upgrade() ? 6s : 1s);
  tick_timer_.start(1s);
  loop_.run();
  if (!failure_.empty()) throw Error(failure_);
  log::info("kubefront stopped", {{"connections_cut", std::to_string(workers_->limiter().open())}});
}

void Supervisor::enter(Phase phase, Duration at_most) {
  phase_ = phase;
  phase_began_ = loop_.now();
  phase_deadline_ = phase_began_ + at_most;
  phase_timer_.start(std::min(kPhasePoll, at_most));
}

void Supervisor::advance_phase() {
  const bool overdue = loop_.now() >= phase_deadline_;
  if (phase_ == Phase::kStarting && (overdue || cluster_.is_checked())) {
    start_serving();
  } else if (phase_ == Phase::kAnnouncingStop && overdue && has_left_pods()) {
    listeners_.close(Listeners::Role::kProxy);
    drain(Worker::DrainReason::kShutdown);
  } else if (phase_ == Phase::kDraining && (overdue || workers_->limiter().open() == 0)) {
    loop_.stop();
  } else {
    phase_timer_.start(kPhasePoll);
  }
}

void Supervisor::start_serving() {
  if (const std::string reason = not_ready_reason(); inherited_.was_ready && !reason.empty()) {
    if (loop_.now() < phase_deadline_) return phase_timer_.start(kPhasePoll);
    failure_ = "not replacing a working process, since " + reason;
    return loop_.stop();
  }
  phase_ = Phase::kServing;
  listeners_.start_accepting();
  control_->commit(std::move(control_socket_));
  update_pods_listing();
  parent_.report_ready();
  process::notify_systemd("READY=1");
}

void Supervisor::on_signal(const Signal& signal) {
  const int number = signal.number;
  log::change("signal received", {{"signal", signal.name}, {"by", signal.sender}});
  if (number == SIGTERM || number == SIGINT) return stop();
  if (phase_ > Phase::kServing || hot_restart_.in_progress()) {
    log::warning("ignored a signal, since this process is stopping or upgrading");
  } else if (number == SIGHUP) {
    process::notify_systemd("RELOADING=1");
    reload();
    process::notify_systemd("READY=1");
  } else {
    begin_upgrade();
  }
}

void Supervisor::begin_upgrade() {
  const health::HealthMonitor& health = cluster_.health();
  const control::ControlSocket* socket = control_->socket();
  save_drains();
  hot_restart_.begin(
      listeners_.descriptors(),
      {.was_ready = not_ready_reason().empty(),
       .drained = drained_addresses(),
       .instance = pods_listing_.instance(),
       .page_secret = admin_.secret(),
       .runtime_folder =
           socket != nullptr && socket->is_in_runtime_folder() ? socket->folder() : "",
       .history = {health.describe(), health.recent_changes(), health.drains()}});
}

void Supervisor::stop() {
  hot_restart_.cancel();
  if (phase_ <= Phase::kServing) {
    log::info("stopping: open requests may finish");
    process::notify_systemd("STOPPING=1");
    enter(Phase::kAnnouncingStop, config_.timeouts.shutdown_delay);
    update_pods_listing();
  } else if (std::exchange(handed_over_, false)) {
    phase_deadline_ = std::min(phase_deadline_, loop_.now() + config_.timeouts.shutdown);
    for (const auto& worker : *workers_) worker->drain(Worker::DrainReason::kShutdown);
  } else {
    log::info("stopping at once, on a second signal");
    loop_.stop();
  }
}

void Supervisor::hand_over() {
  handed_over_ = true;
  listeners_.hand_over();
  pods_listing_.hand_over();
  admin_.drain();
  operator_state_->hand_over();
  control_->hand_over();
  drain(Worker::DrainReason::kUpgrade);
}

void Supervisor::drain(Worker::DrainReason reason) {
  for (const auto& worker : *workers_) worker->drain(reason);
  enter(Phase::kDraining, handed_over_ ? config_.timeouts.upgrade : config_.timeouts.shutdown);
}

// Everything that can fail comes first, so that a bad file changes nothing.
void Supervisor::reload() {
  try {
    config::Config next = load_config_();
    if (next.mode != config_.mode) {
      throw Error("`mode` cannot change in a reload; send SIGUSR2 to start a new process with it");
    }
    cluster::CredentialsPtr credentials = cluster_.prepare(next);
    control::State state = operator_state_->prepare(next);
    std::unique_ptr<control::ControlSocket> control_socket =
        control_socket_ ? nullptr : control_->prepare(next);
    listeners_.prepare(next);
    configure_log(next.log);

    if (next.workers != config_.workers) {
      log::warning("`workers` changes only in a new process; send SIGUSR2 to start one");
    }
    config_ = std::move(next);
    cluster_.commit(std::move(credentials));
    ++reloads_;
    reconfigure_workers();
    listeners_.commit(config_);
    if (control_socket) restore_drains(state.drained);
    operator_state_->commit(std::move(state));
    control_->commit(std::move(control_socket));
    update_pods_listing();
    log::info("configuration reloaded");
  } catch (const Error& error) {
    listeners_.roll_back();
    ++failed_reloads_;
    log::error("reload failed, so the old configuration stays", {{"cause", error.what()}});
  }
}

void Supervisor::reconfigure_workers() {
  for (const auto& worker : *workers_) worker->reconfigure(config_, cluster_.credentials());
}

void Supervisor::on_credentials_changed(cluster::CredentialStore::Change change) {
  using Change = cluster::CredentialStore::Change;
  reloads_ += change == Change::kFolder ? 1 : 0;
  failed_reloads_ += change == Change::kFolderRefused ? 1 : 0;
  if (change != Change::kFolderRefused) reconfigure_workers();
}

void Supervisor::on_backends_changed(const upstream::BackendSet& backends) {
  for (const auto& worker : *workers_) worker->update(backends);
  pods_listing_.note_backends(backends);
  update_pods_listing();
}

void Supervisor::update_pods_listing() {
  if (phase_ != Phase::kServing && phase_ != Phase::kAnnouncingStop) return;
  pods_listing_.update(config_, *cluster_.credentials(), not_ready_reason().empty(), loop_.now());
}

bool Supervisor::has_left_pods() {
  return pods_listing_.has_withdrawn(loop_.now()) ||
         loop_.now() - phase_began_ >= kLongestWithdrawal;
}

void Supervisor::tick() {
  // An old process that is finishing its connections must not answer for the new one.
  if (phase_ == Phase::kServing) watchdog_->check();
  net::read_descriptor_limit();
  save_drains();
  update_pods_listing();
  // Whatever has ended leaves holes in the heap, which malloc would keep.
  if (loop_.now() >= next_heap_trim_) {
    next_heap_trim_ = loop_.now() + 4s;
    malloc_trim(0);
  }
  tick_timer_.start(1s);
}

void Supervisor::on_accepted(Listeners::Role role, Descriptor socket, const net::Address& peer) {
  if (role == Listeners::Role::kProxy) return workers_->serve(std::move(socket), peer);
  admin_.serve(std::move(socket), role == Listeners::Role::kMetrics,
               config_.may_send_proxy_header(peer.ip()));
}

void Supervisor::set_draining(const std::string& address, bool draining) {
  std::vector<std::string> drained = drained_addresses();
  std::erase(drained, address);
  if (draining) drained.push_back(address);
  operator_state_->set_drained(std::move(drained));
  cluster_.health().set_draining(address, draining);
}

std::vector<std::string> Supervisor::drained_addresses() const {
  std::vector<std::string> addresses;
  for (const health::Drain& drain : cluster_.health().drains()) {
    if (drain.ended == 0) addresses.push_back(drain.address);
  }
  return addresses;
}

void Supervisor::restore_drains(const std::vector<std::string>& addresses) {
  for (const std::string& address : addresses) {
    log::info("backend stays drained", {{"backend", address}});
    cluster_.health().set_draining(address, true);
  }
}

// A drain also ends when its backend is removed, and may be older than the `state_dir`.
void Supervisor::save_drains() {
  if (phase_ != Phase::kServing || operator_state_->is_read_only()) return;
  try {
    operator_state_->set_drained(drained_addresses());
  } catch (const Error& error) {
    log::error("the drains could not be saved", {{"cause", error.what()}});
  }
}

void Supervisor::make_report(const observe::ReportParts& parts, Receive receive) {
  // Described first, so that the workers have seen whatever the report says of the backends.
  observe::Report report = describe();
  if (parts.stats) {
    return workers_->gather_stats([this, report, receive](observe::Stats sum) mutable {
      add_stats(report, std::move(sum));
      receive(report);
    });
  }
  if (parts.callers) {
    return caller_survey_->ask(*parts.callers, [report, receive](auto snapshot) mutable {
      report.callers = std::move(snapshot);
      receive(report);
    });
  }
  if (parts.client_certificates > 0) {
    report.client_certificates = workers_->shared().certificates.list(parts.client_certificates);
  }
  receive(report);
}

void Supervisor::add_stats(observe::Report& report, observe::Stats stats) {
  constexpr size_t kUsersShown = 10;
  report.stats = std::move(stats);
  report.users = workers_->shared().callers.busiest_users(kUsersShown, loop_.now());
  report.known_tokens = workers_->shared().token_names.size();
  for (const health::BackendReport& backend : report.backends) {
    const upstream::BackendStats& load = report.traffic(backend);
    if (backend.draining && load.open_requests + load.open_watches + load.open_tunnels == 0) {
      cluster_.health().note_idle(backend.address);
    }
  }
  report.drains = cluster_.health().drains();
  add_removed_backends(report);
}

observe::Report Supervisor::describe() {
  const health::HealthMonitor& health = cluster_.health();
  observe::Report report{
      .now = tls::unix_now(),
      .started = started_,
      .pid = getpid(),
      .instance_id = admin_.instance_id(),
      .control_folder = control_->socket() != nullptr ? control_->socket()->folder() : "",
      .mode = to_string(config_.mode),
      .not_ready_reason = not_ready_reason(),
      .failing_open = health.is_failing_open(),
      .reloads = reloads_,
      .failed_reloads = failed_reloads_,
      .backends = health.describe(),
      .recent_changes = health.recent_changes(),
      .drains = health.drains(),
      .connections_by_worker = workers_->limiter().by_worker(),
      .rules = operator_state_->rules(),
      .list_queue = workers_->shared().list_queue.stats()};
  const cluster::CredentialStore& store = cluster_.credential_store();
  report.ca_problems = store.ca_problems();
  report.pki_refusal = store.refusal();
  if (store.current()->serving) report.tls_policy = store.current()->policy.describe();
  const cluster::PkiFolder& folder = *store.current()->folder;
  for (const auto* list : {&folder.validities, &folder.sni_validities}) {
    for (const tls::Validity& each : *list)
      report.certificates.push_back({each.name, each.soonest_end});
  }
  if (const pods::Publisher* publisher = pods_listing_.publisher()) {
    report.pods = publisher->publication();
    if (const int64_t expiry = publisher->credentials_expiry(); expiry != 0) {
      report.certificates.push_back({pods::kCredentialsName, expiry});
    }
  }
  return report;
}

std::string Supervisor::not_ready_reason() const {
  if (phase_ > Phase::kServing && !handed_over_) return "kubefront is stopping";
  return cluster_.not_ready_reason();
}

}  // namespace kubefront::server
