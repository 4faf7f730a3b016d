#include "proxy/supervisor/hot_restart.h"

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/base/log_format.h"
#include "proxy/process/host.h"

namespace kubefront::supervisor {

void show_upgrade_status(const std::string& problem) {
  process::notify_systemd(problem.empty() ? "STATUS="
                                          : "STATUS=upgrade failed: " + log::printable(problem));
}

HotRestart::HotRestart(net::Loop& loop, Ended on_ended)
    : loop_(loop),
      on_ended_(std::move(on_ended)),
      deadline_(loop, Callback::to<&HotRestart::on_timeout>(this)) {}

void HotRestart::begin(const std::vector<int>& listening_sockets, const HotRestartState& note) {
  try {
    child_.emplace(listening_sockets, note.to_text());
  } catch (const Error& error) {
    return fail(error.what());
  }
  log::info("upgrade started", {{"new_pid", std::to_string(child_->pid())}});
  answered_.emplace(loop_, child_->channel(), net::Readiness::For::kReading,
                    Callback::to<&HotRestart::on_child_answered>(this));
  answered_->enable(true);
  deadline_.start(kTimeout);
}

void HotRestart::on_child_answered() {
  answered_.reset();
  if (!child_->became_ready()) return fail("the new process " + child_->failure());
  const int pid = child_->pid();
  cancel();
  log::info("upgrade succeeded; this process finishes its connections",
            {{"new_pid", std::to_string(pid)}});
  on_ended_("", pid);
}

void HotRestart::on_timeout() {
  fail("the new process was not ready within " + std::to_string(kTimeout.count()) + " s");
}

void HotRestart::fail(const std::string& cause) {
  cancel();
  on_ended_(cause, 0);
}

void HotRestart::cancel() {
  deadline_.stop();
  answered_.reset();
  child_.reset();
}

}  // namespace kubefront::supervisor
