#include "proxy/supervisor/supervisor.h"

#include <malloc.h>

#include <csignal>

#include "files/error.h"
#include "proxy/net/descriptor_budget.h"
#include "proxy/process/host.h"

namespace kubefront::supervisor {
namespace {

using DrainReason = server::Worker::DrainReason;
using Standing = admin::OperatorState::Standing;

constexpr Duration kPhasePoll = 10ms;
// A stop waits no longer than this to leave the `kubernetes` Service.
constexpr Duration kLongestWithdrawal = 6s;

}  // namespace

Supervisor::Supervisor(const Reloader::LoadConfig& load_config, process::ParentProcess& parent)
    : parent_(parent),
      inherited_(HotRestartState::from_text(parent.note())),
      signals_(loop_, [this](const Signal& signal) { on_signal(signal); }),
      runtime_(loop_, Reloader::load_first(load_config), parent, inherited_,
               [this](const auto& parts, auto receive) { reporter_.make_report(parts, receive); }),
      reporter_(runtime_),
      reloader_(runtime_, load_config),
      watchdog_(loop_, runtime_.workers),
      hot_restart_(loop_, [this](bool succeeded) { on_upgrade_ended(succeeded); }),
      tick_timer_(loop_, Callback::to<&Supervisor::tick>(this)),
      phase_timer_(loop_, Callback::to<&Supervisor::advance_phase>(this)) {}

void Supervisor::run() {
  // In an upgrade the old process serves meanwhile, so there is no hurry.
  enter(Phase::kStarting, parent_.is_upgrade() ? 6s : 1s);
  tick_timer_.start(1s);
  loop_.run();
  if (!failure_.empty()) throw Error(failure_);
  log::info("kubefront stopped",
            {{"connections_cut", std::to_string(runtime_.workers.limiter().open())}});
}

void Supervisor::on_signal(const Signal& signal) {
  const int number = signal.number;
  log::change("signal received", {{"signal", signal.name}, {"by", signal.sender}});
  if (number == SIGTERM || number == SIGINT) return stop();
  if (runtime_.phase > Phase::kServing || runtime_.operator_state.is_read_only()) {
    log::warning("ignored a signal, since this process is stopping or upgrading");
  } else {
    number == SIGHUP ? reloader_.reload() : prepare_upgrade();
  }
}

void Supervisor::tick() {
  // An old process that is finishing its connections must not answer for the new one.
  if (runtime_.phase == Phase::kServing) watchdog_.check();
  net::read_descriptor_limit();
  runtime_.update_pods_listing();
  // Whatever has ended leaves holes in the heap, which malloc would keep.
  if (loop_.now() >= next_heap_trim_) {
    next_heap_trim_ = loop_.now() + 4s;
    malloc_trim(0);
  }
  tick_timer_.start(1s);
}

void Supervisor::enter(Phase phase, Duration at_most) {
  runtime_.phase = phase;
  phase_began_ = loop_.now();
  phase_deadline_ = phase_began_ + at_most;
  phase_timer_.start(std::min(kPhasePoll, at_most));
}

void Supervisor::advance_phase() {
  const Phase phase = runtime_.phase;
  const bool overdue = loop_.now() >= phase_deadline_;
  if (phase == Phase::kStarting && (overdue || runtime_.cluster.is_checked())) {
    start_serving();
  } else if (phase == Phase::kAnnouncingStop && overdue && has_left_pods()) {
    runtime_.listeners.close(Listeners::Role::kProxy);
    drain(DrainReason::kShutdown);
  } else if (phase == Phase::kDraining && (overdue || runtime_.workers.limiter().open() == 0)) {
    loop_.stop();
  } else {
    phase_timer_.start(kPhasePoll);
  }
}

std::string Supervisor::why_unfit() const {
  return runtime_.cluster.health().uses_drained() ? "only drained backends are ready"
                                                  : runtime_.not_ready_reason();
}

void Supervisor::start_serving() {
  const std::string reason = why_unfit();
  if (inherited_.was_ready && !reason.empty()) {
    if (loop_.now() < phase_deadline_) return phase_timer_.start(kPhasePoll);
    failure_ = "not replacing a working process, since " + reason;
    return loop_.stop();
  }
  runtime_.phase = Phase::kServing;
  runtime_.listeners.start_accepting();
  runtime_.control.commit(std::move(runtime_.unpublished_socket));
  runtime_.update_pods_listing();
  parent_.report_ready();
  process::notify_systemd("READY=1");
}

void Supervisor::stop() {
  hot_restart_.cancel();
  const config::Timeouts& timeouts = runtime_.config.timeouts;
  if (runtime_.phase <= Phase::kServing) {
    log::info("stopping: open requests may finish");
    process::notify_systemd("STOPPING=1");
    runtime_.operator_state.set_standing(Standing::kInCharge);
    enter(Phase::kAnnouncingStop, timeouts.shutdown_delay);
    runtime_.update_pods_listing();
  } else if (std::exchange(runtime_.has_handed_over, false)) {
    phase_deadline_ = std::min(phase_deadline_, loop_.now() + timeouts.shutdown);
    for (const auto& worker : runtime_.workers) worker->drain(DrainReason::kShutdown);
  } else {
    log::info("stopping at once, on a second signal");
    loop_.stop();
  }
}

bool Supervisor::has_left_pods() {
  return runtime_.pods_listing.has_withdrawn(loop_.now()) ||
         loop_.now() - phase_began_ >= kLongestWithdrawal;
}

void Supervisor::drain(DrainReason reason) {
  for (const auto& worker : runtime_.workers) worker->drain(reason);
  const config::Timeouts& timeouts = runtime_.config.timeouts;
  enter(Phase::kDraining, runtime_.has_handed_over ? timeouts.upgrade : timeouts.shutdown);
}

// A reload that has begun ends first, and then the state is saved for the new process to read.
void Supervisor::prepare_upgrade() {
  runtime_.operator_state.set_standing(Standing::kHandingOver);
  runtime_.files.run([] {},
                     [this](const std::string& /*error*/) {
                       runtime_.operator_state.settle([this] { begin_upgrade(); });
                     });
}

void Supervisor::begin_upgrade() {
  if (runtime_.phase > Phase::kServing) return;
  const health::HealthMonitor& health = runtime_.cluster.health();
  const admin::ControlSocket* socket = runtime_.control.socket();
  const admin::State state = runtime_.operator_state.state();
  hot_restart_.begin(
      runtime_.listeners.descriptors(),
      {.was_ready = why_unfit().empty(),
       .drained = state.drained,
       .instance = runtime_.pods_listing.instance(),
       .page_secret = runtime_.admin.secret(),
       .runtime_folder =
           socket != nullptr && socket->is_in_runtime_folder() ? socket->folder() : "",
       .unsaved_state =
           runtime_.operator_state.save_problem().empty() ? "" : admin::state_to_text(state),
       .history = {health.describe(), health.recent_changes(), health.drains()}});
}

void Supervisor::on_upgrade_ended(bool succeeded) {
  runtime_.operator_state.set_standing(succeeded ? Standing::kFollowing : Standing::kInCharge);
  if (!succeeded) return;
  runtime_.has_handed_over = true;
  runtime_.listeners.hand_over();
  runtime_.pods_listing.hand_over();
  runtime_.admin.drain();
  runtime_.control.hand_over();
  drain(DrainReason::kUpgrade);
}

}  // namespace kubefront::supervisor
