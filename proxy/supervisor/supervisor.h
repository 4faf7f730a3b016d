#pragma once

#include <string>

#include "proxy/supervisor/change_queue.h"
#include "proxy/supervisor/reporter.h"
#include "proxy/supervisor/signals.h"
#include "proxy/supervisor/watchdog.h"

namespace kubefront::supervisor {

// Leads the process through its phases: start, upgrade and stop. It runs the main thread's loop.
class Supervisor {
 public:
  // Throws Error.
  Supervisor(const Reloader::LoadConfig& load_config, process::ParentProcess& parent);
  ~Supervisor() { loop_.finish_turn(); }

  // Throws Error if it cannot take over from its parent process.
  void run();

 private:
  void on_signal(const Signal& signal);
  void tick();

  void enter(Phase phase, Duration at_most);
  void advance_phase();
  bool has_caught_up();
  void start_serving();
  void stop();
  bool has_left_pods();
  void drain(server::Worker::DrainReason reason);
  void make_way();

  process::ParentProcess& parent_;
  const HotRestartState inherited_;
  net::Loop loop_;
  Signals signals_;  // before any thread starts, so that all have the signals blocked
  Runtime runtime_;
  Reporter reporter_;
  Watchdog watchdog_;
  ChangeQueue changes_;

  net::Timer tick_timer_;
  TimePoint next_heap_trim_ = kLongAgo;
  net::Timer phase_timer_;
  TimePoint phase_began_;
  TimePoint phase_deadline_;
  std::string failure_;  // an exception must not cross the loop
};

}  // namespace kubefront::supervisor
