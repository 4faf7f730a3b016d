#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/net/loop.h"
#include "proxy/process/hot_restart.h"

namespace kubefront::server {

// What the old process tells the new one. Later releases must still read its text form.
struct HotRestartState {
  bool was_ready = false;
  std::vector<std::string> drained;  // addresses

  std::string to_text() const;
  static HotRestartState from_text(const std::string& text);
};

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
