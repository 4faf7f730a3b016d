#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/net/loop.h"
#include "proxy/process/hot_restart.h"
#include "proxy/supervisor/hot_restart_state.h"

namespace kubefront::supervisor {

// The package's script reads this, and `systemctl status` shows it. An empty `problem` clears it.
void show_upgrade_status(const std::string& problem);

// The old process's side of a binary upgrade. A failure changes nothing.
class HotRestart {
 public:
  // `problem` is empty if the process `pid` has taken over.
  using Ended = std::function<void(const std::string& problem, int pid)>;

  static constexpr std::chrono::seconds kTimeout = 30s;  // for the new process to take over

  HotRestart(net::Loop& loop, Ended on_ended);

  void begin(const std::vector<int>& listening_sockets, const HotRestartState& note);
  // Kills a new process that is not ready yet.
  void cancel();

 private:
  void on_child_answered();
  void on_timeout();
  void fail(const std::string& cause);

  net::Loop& loop_;
  Ended on_ended_;
  std::optional<process::ChildProcess> child_;
  std::optional<net::Readiness> answered_;
  net::Timer deadline_;
};

}  // namespace kubefront::supervisor
