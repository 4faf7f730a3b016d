#include "proxy/supervisor/supervisor.h"

#include <malloc.h>

#include <csignal>

#include "files/error.h"
#include "proxy/net/descriptor_budget.h"
#include "proxy/process/host.h"
#include "proxy/supervisor/hot_restart.h"

namespace kubefront::supervisor {
namespace {

using DrainReason = server::Worker::DrainReason;
using Standing = admin::OperatorState::Standing;

constexpr Duration kPhasePoll = 10ms;
// A stop waits no longer than this to leave the `kubernetes` Service.
constexpr Duration kLongestWithdrawal = 6s;
// A new process gives up before the old one does, so that it can say why.
constexpr Duration kLongestFirstChecks = HotRestart::kTimeout - 5s;

}  // namespace

Supervisor::Supervisor(const Reloader::LoadConfig& load_config, process::ParentProcess& parent)
    : parent_(parent),
      inherited_(HotRestartState::from_text(parent.note())),
      signals_(loop_, [this](const Signal& signal) { on_signal(signal); }),
      runtime_(
          loop_, Reloader::load_first(load_config), parent, inherited_,
          [this](const auto& parts, auto receive) { reporter_.make_report(parts, receive); },
          [this](ChangeQueue::Reloaded done) { changes_.reload(std::move(done)); }),
      reporter_(runtime_),
      watchdog_(loop_, runtime_.workers),
      changes_(runtime_, load_config, [this] { make_way(); }),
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
  number == SIGHUP ? changes_.reload() : changes_.upgrade();
}

void Supervisor::tick() {
  // An old process that is finishing its connections must not answer for the new one.
  if (runtime_.phase == Phase::kServing) watchdog_.check();
  net::read_descriptor_limit();
  runtime_.update_pods_listing();
  runtime_.update_renewal();
  runtime_.follow_custom_resources();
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
  changes_.advance();
}

void Supervisor::advance_phase() {
  const Phase phase = runtime_.phase;
  const bool overdue = loop_.now() >= phase_deadline_;
  if (phase == Phase::kStarting && (overdue || runtime_.cluster.is_checked()) && has_caught_up()) {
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

bool Supervisor::has_caught_up() {
  const bool awaits_list =
      runtime_.config.follows_cluster_by_itself() && !runtime_.renewer.standing().has_asked;
  runtime_.update_renewal();
  return runtime_.peering.mesh().is_caught_up(runtime_.operator_state.ledger().empty(),
                                              awaits_list);
}

void Supervisor::start_serving() {
  const std::string reason = runtime_.why_unfit();
  if (inherited_.was_ready && !reason.empty()) {
    // With timeouts that were raised for a slow link, the first checks may still be under way.
    const TimePoint deadline =
        runtime_.cluster.is_checked() ? phase_deadline_ : phase_began_ + kLongestFirstChecks;
    if (loop_.now() < deadline) return phase_timer_.start(kPhasePoll);
    failure_ = "not replacing a working process, since " + reason;
    return loop_.stop();
  }
  if (peers::Mesh& mesh = runtime_.peering.mesh();
      !mesh.missing().empty() && !mesh.has_heard_a_peer()) {
    log::error(
        "NO PEER HAS ANSWERED: serving, although blocks, throttles and drains may be missing");
  }
  runtime_.phase = Phase::kServing;
  runtime_.operator_state.set_standing(Standing::kInCharge);
  runtime_.listeners.start_accepting();
  runtime_.control.commit(std::move(runtime_.unpublished_socket));
  runtime_.update_pods_listing();
  parent_.report_ready();
  process::notify_systemd("READY=1");
  changes_.advance();
}

void Supervisor::stop() {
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

// A new process has taken over.
void Supervisor::make_way() {
  runtime_.operator_state.set_standing(Standing::kFollowing);
  runtime_.peering.mesh().hand_over();
  runtime_.has_handed_over = true;
  runtime_.listeners.hand_over();
  runtime_.pods_listing.hand_over();
  runtime_.admin.drain();
  runtime_.control.hand_over();
  drain(DrainReason::kUpgrade);
  runtime_.update_renewal();
}

}  // namespace kubefront::supervisor
