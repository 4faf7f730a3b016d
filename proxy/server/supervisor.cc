#include "proxy/server/supervisor.h"

#include <csignal>
#include <ctime>
#include <system_error>

#include "files/error.h"
#include "proxy/process/host.h"
#include "version.h"

namespace kubefront::server {
namespace {

constexpr Duration kPhasePoll = 10ms;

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
                       process::Inheritance& inheritance)
    : load_config_(load_config),
      inheritance_(inheritance),
      predecessor_(HandoverNote::from_text(inheritance.note())),
      signals_(loop_, [this](int number) { on_signal(number); }),
      config_(load_first(load_config)),
      credentials_(config_),
      environment_{loop_, config_, credentials_.current()->backend_tls},
      ports_(loop_, *this, inheritance.take_sockets()),
      fleet_(environment_,
             [this](const upstream::Roster& roster) {
               crew_->for_each_worker([&](Worker& worker) { worker.update(roster); });
             }),
      admin_(loop_, *this),
      handover_(loop_, Callback::to<&Supervisor::hand_over>(this)),
      tend_timer_(loop_, Callback::to<&Supervisor::tend>(this)),
      phase_timer_(loop_, Callback::to<&Supervisor::advance_phase>(this)),
      started_(std::time(nullptr)) {
  ports_.prepare(config_);
  crew_.emplace(loop_, config_, credentials_.current());
  log::info("kubefront started", {{"version", kVersion},
                                  {"mode", to_string(config_.mode)},
                                  {"workers", std::to_string(crew_->size())}});
  ports_.commit(config_);
  for (const std::string& address : predecessor_.drained) set_draining(address, true);
  discovery_.emplace(config_, [this](std::vector<discovery::FoundBackend> found) {
    loop_.post([this, found = std::move(found)] {
      found_ = found;
      apply_found_backends();
    });
  });
}

Supervisor::~Supervisor() {
  discovery_.reset();
  loop_.finish_turn();
}

void Supervisor::run() {
  // In an upgrade the old process serves meanwhile, so there is no hurry.
  enter(Phase::kStarting, inheritance_.is_upgrade() ? 6s : 1s);
  tend_timer_.start(1s);
  loop_.run();
  if (!failure_.empty()) throw Error(failure_);
  log::info("kubefront stopped", {{"connections_cut", std::to_string(crew_->ledger().open())}});
}

void Supervisor::enter(Phase phase, Duration at_most) {
  phase_ = phase;
  phase_deadline_ = loop_.now() + at_most;
  phase_timer_.start(std::min(kPhasePoll, at_most));
}

void Supervisor::advance_phase() {
  const bool overdue = loop_.now() >= phase_deadline_;
  if (phase_ == Phase::kStarting && (overdue || (found_ && fleet_.all_checked()))) {
    start_serving();
  } else if (phase_ == Phase::kAnnouncingStop && overdue) {
    ports_.close(Ports::Role::kProxy);
    drain(Worker::Farewell::kShutdown);
  } else if (phase_ == Phase::kDraining && (overdue || crew_->ledger().open() == 0)) {
    loop_.stop();
  } else {
    phase_timer_.start(kPhasePoll);
  }
}

void Supervisor::start_serving() {
  if (const std::string reason = not_ready_reason(); predecessor_.was_ready && !reason.empty()) {
    if (loop_.now() < phase_deadline_) return phase_timer_.start(kPhasePoll);
    failure_ = "not replacing a working process, since " + reason;
    return loop_.stop();
  }
  phase_ = Phase::kServing;
  ports_.start_accepting();
  inheritance_.report_ready();
  process::notify_systemd("READY=1");
}

void Supervisor::on_signal(int number) {
  if (number == SIGTERM || number == SIGINT) return stop();
  if (phase_ > Phase::kServing || handover_.in_progress()) {
    log::warning("ignored a signal, since this process is stopping or upgrading");
  } else if (number == SIGHUP) {
    process::notify_systemd("RELOADING=1");
    reload();
    process::notify_systemd("READY=1");
  } else {
    handover_.begin(ports_.descriptors(), {not_ready_reason().empty(), fleet_.draining()});
  }
}

void Supervisor::stop() {
  handover_.cancel();
  if (phase_ <= Phase::kServing) {
    log::info("stopping: open requests may finish");
    process::notify_systemd("STOPPING=1");
    enter(Phase::kAnnouncingStop, config_.timeouts.shutdown_delay);
  } else if (std::exchange(handed_over_, false)) {
    phase_deadline_ = std::min(phase_deadline_, loop_.now() + config_.timeouts.shutdown);
    crew_->for_each_worker([](Worker& worker) { worker.drain(Worker::Farewell::kShutdown); });
  } else {
    log::info("stopping at once, on a second signal");
    loop_.stop();
  }
}

void Supervisor::hand_over() {
  handed_over_ = true;
  ports_.hand_over();
  admin_.drain();
  drain(Worker::Farewell::kUpgrade);
}

void Supervisor::drain(Worker::Farewell farewell) {
  crew_->for_each_worker([&](Worker& worker) { worker.drain(farewell); });
  enter(Phase::kDraining, handed_over_ ? config_.timeouts.upgrade : config_.timeouts.shutdown);
}

// Everything that can fail comes first, so that a bad file changes nothing.
void Supervisor::reload() {
  try {
    config::Config next = load_config_();
    if (next.mode != config_.mode) {
      throw Error("`mode` cannot change in a reload; send SIGUSR2 to start a new process with it");
    }
    std::shared_ptr<const Credentials> credentials = credentials_.prepare(next);
    ports_.prepare(next);
    configure_log(next.log);

    if (next.workers != config_.workers) {
      log::warning("`workers` changes only in a new process; send SIGUSR2 to start one");
    }
    config_ = std::move(next);
    const bool new_credentials = credentials != credentials_.current();
    credentials_.adopt(std::move(credentials));
    reconfigure_workers(new_credentials);
    ports_.commit(config_);
    discovery_->reconfigure(config_);
    log::info("configuration reloaded");
  } catch (const Error& error) {
    ports_.roll_back();
    ++failed_reloads_;
    log::error("reload failed, so the old configuration stays", {{"cause", error.what()}});
  }
}

void Supervisor::reconfigure_workers(bool new_credentials) {
  ++reloads_;
  environment_.tls = credentials_.current()->backend_tls;
  crew_->for_each_worker(
      [&](Worker& worker) { worker.reconfigure(config_, credentials_.current()); });
  if (new_credentials) fleet_.reconnect();
}

void Supervisor::tend() {
  crew_->tend();
  const CredentialKeeper::Change change = credentials_.poll(config_);
  if (change == CredentialKeeper::Change::kReplaced) reconfigure_workers(true);
  if (change == CredentialKeeper::Change::kRefused) ++failed_reloads_;
  tend_timer_.start(1s);
}

void Supervisor::apply_found_backends() {
  std::vector<upstream::NamedAddress> backends;
  for (const discovery::FoundBackend& found : *found_) {
    const net::Address address(found.address);
    if (ports_.leads_to_us(address)) {
      log::error(
          "left out a backend that is this proxy's own address; change `listen` or `backends`",
          {{"backend", found.name}});
    } else {
      backends.push_back({found.name, address});
    }
  }
  fleet_.set_backends(backends);
}

void Supervisor::on_accepted(Ports::Role role, Descriptor socket, const net::Address& peer) {
  if (role == Ports::Role::kProxy) return crew_->serve(std::move(socket), peer);
  admin_.serve(std::move(socket), peer, role == Ports::Role::kMetrics);
}

void Supervisor::set_draining(const std::string& address, bool draining) {
  fleet_.set_draining(address, draining);
}

void Supervisor::make_report(bool stats, Receive receive) {
  if (!stats) return receive(describe());
  // Described first, so that the workers have seen whatever the report says of the backends.
  crew_->gather_stats(
      [report = describe(), receive = std::move(receive)](observe::Stats sum) mutable {
        report.stats = std::move(sum);
        add_removed_backends(report);
        receive(report);
      });
}

observe::Report Supervisor::describe() const {
  observe::Report report{.now = std::time(nullptr),
                         .started = started_,
                         .pid = getpid(),
                         .mode = to_string(config_.mode),
                         .not_ready_reason = not_ready_reason(),
                         .reloads = reloads_,
                         .failed_reloads = failed_reloads_,
                         .connections_by_worker = crew_->ledger().by_worker()};
  fleet_.describe(report);
  for (const tls::Validity& validity : credentials_.current()->validities) {
    report.certificates.push_back({validity.name, validity.not_after});
  }
  return report;
}

std::string Supervisor::not_ready_reason() const {
  if (phase_ > Phase::kServing && !handed_over_) return "kubefront is stopping";
  if (config_.mode == config::Mode::kTerminate) {
    std::string problem = credentials_.current()->date_problem(std::time(nullptr));
    if (!problem.empty()) return problem;
  }
  return fleet_.not_ready_reason();
}

}  // namespace kubefront::server
