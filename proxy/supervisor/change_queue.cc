#include "proxy/supervisor/change_queue.h"

#include <algorithm>
#include <csignal>

#include "files/error.h"
#include "proxy/process/host.h"

namespace kubefront::supervisor {

using Standing = admin::OperatorState::Standing;

ChangeQueue::ChangeQueue(Runtime& runtime, const Reloader::LoadConfig& load_config,
                         std::function<void()> on_replaced)
    : runtime_(runtime),
      reloader_(runtime, load_config),
      hot_restart_(runtime.loop,
                   [this](const std::string& problem, int pid) { on_upgrade_ended(problem, pid); }),
      on_replaced_(std::move(on_replaced)) {}

void ChangeQueue::reload(Reloaded done) {
  add({.done = std::move(done)});
}

void ChangeQueue::upgrade() {
  show_upgrade_status("");
  add({.is_upgrade = true});
}

// A signal that still waits will do what a second one asks for.
void ChangeQueue::add(Change change) {
  const auto is_same_signal = [&](const Change& other) {
    return !change.done && !other.done && other.is_upgrade == change.is_upgrade;
  };
  if (std::ranges::none_of(waiting_, is_same_signal)) waiting_.push_back(std::move(change));
  advance();
}

void ChangeQueue::advance() {
  if (runtime_.phase > Phase::kServing) {
    hot_restart_.cancel();
    if (current_) waiting_.push_front(*std::exchange(current_, {}));
    for (const Change& change : std::exchange(waiting_, {})) pass_on(change);
  }
  if (runtime_.phase != Phase::kServing || current_ || waiting_.empty()) return;
  current_ = std::move(waiting_.front());
  waiting_.pop_front();
  if (current_->is_upgrade) return prepare_upgrade();
  process::notify_systemd("RELOADING=1");
  reloader_.reload([this](const Reloader::Result& result) { on_reloaded(result); });
}

void ChangeQueue::pass_on(const Change& change) const {
  if (change.done) {
    return change.done(
        {replaced_by_ != 0 ? "a new process has taken over" : "kubefront is stopping",
         replaced_by_ != 0});
  }
  // A link shows that the pid is still that of our process.
  const int successor = replaced_by_ != 0 ? runtime_.peering.mesh().successor() : 0;
  if (successor == 0) return log::warning("ignored a signal, since this process is stopping");
  log::info("passed a signal on to the new process", {{"new_pid", std::to_string(successor)}});
  kill(successor, change.is_upgrade ? SIGUSR2 : SIGHUP);
}

void ChangeQueue::on_reloaded(const Reloader::Result& result) {
  if (!current_) return;
  if (!result.needs_new_process) return finish(result.problem);
  log::info("`mode`, `workers` or `state_dir` has changed, which needs a new process");
  prepare_upgrade();
}

// The state is saved first, for the new process to read.
void ChangeQueue::prepare_upgrade() {
  runtime_.operator_state.set_standing(Standing::kHandingOver);
  runtime_.operator_state.settle([this] { begin_upgrade(); });
}

void ChangeQueue::begin_upgrade() {
  if (!current_) return;
  const admin::ControlSocket* socket = runtime_.control.socket();
  try {
    if (socket != nullptr)
      old_process_socket_.emplace(runtime_.loop, socket->meeting_place(), runtime_.peering.mesh());
  } catch (const Error& error) {
    return on_upgrade_ended(error.what(), 0);
  }
  const health::HealthMonitor& health = runtime_.cluster.health();
  HotRestartState note{.was_ready = runtime_.why_unfit().empty(),
                       .has_unsaved_changes = !runtime_.operator_state.save_problem().empty(),
                       .instance = runtime_.pods_listing.instance(),
                       .page_secret = runtime_.page_secret,
                       .runtime_folder = socket != nullptr ? socket->runtime_folder() : "",
                       .history = {health.describe(), health.recent_changes(), health.drains()}};
  for (const admin::Ledger::Drain& drain : runtime_.operator_state.ledger().drains())
    note.drained.push_back(drain.address);
  hot_restart_.begin(runtime_.listeners.descriptors(), note);
}

void ChangeQueue::on_upgrade_ended(const std::string& problem, int pid) {
  if (!problem.empty()) {
    old_process_socket_.reset();
    runtime_.operator_state.set_standing(Standing::kInCharge);
    return finish(problem);
  }
  replaced_by_ = pid;
  const Reloaded done = std::exchange(current_, {}).value_or(Change()).done;
  on_replaced_();
  if (done) done({.new_pid = pid});
}

void ChangeQueue::finish(const std::string& problem) {
  const Change change = std::exchange(current_, {}).value_or(Change());
  if (change.is_upgrade) {
    log::error("upgrade failed; this process carries on", {{"cause", problem}});
    runtime_.counts.add(kFailedUpgrades);
    runtime_.upgrade_problem = problem;
    show_upgrade_status(problem);
  } else {
    problem.empty()
        ? log::info("configuration reloaded")
        : log::error("reload failed, so the old configuration stays", {{"cause", problem}});
    runtime_.counts.add(problem.empty() ? kReloads : kFailedReloads);
    runtime_.reload_problem = problem;
    process::notify_systemd("READY=1");
  }
  if (change.done) change.done({problem});
  advance();
}

}  // namespace kubefront::supervisor
