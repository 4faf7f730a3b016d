#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/net/loop.h"
#include "proxy/process/hot_restart.h"
#include "proxy/server/hot_restart_state.h"

namespace kubefront::server {

// The old process's side of a binary upgrade. A failure is logged, and changes nothing.
class HotRestart {
 public:
  HotRestart(net::Loop& loop, Callback on_succeeded);

  void begin(const std::vector<int>& listening_sockets, const HotRestartState& note);
  bool in_progress() const { return child_.has_value(); }
  // Kills a new process that is not ready yet.
  void cancel();

 private:
  void on_child_answered();
  void on_timeout();
  void fail(const std::string& cause);

  net::Loop& loop_;
  Callback on_succeeded_;
  std::optional<process::ChildProcess> child_;
  std::optional<net::Readiness> answered_;
  net::Timer deadline_;
};

}  // namespace kubefront::server
