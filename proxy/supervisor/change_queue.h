#pragma once

#include <deque>

#include "proxy/admin/old_process_socket.h"
#include "proxy/supervisor/hot_restart.h"
#include "proxy/supervisor/reloader.h"

namespace kubefront::supervisor {

// Carries out reloads and upgrades, one at a time and in order. None is lost: what comes too early
// waits, and what comes too late goes to the process that has taken over.
class ChangeQueue {
 public:
  using Reloaded = admin::ControlServer::Reloaded;

  // `on_replaced` follows when a new process serves.
  ChangeQueue(Runtime& runtime, const Reloader::LoadConfig& load_config,
              std::function<void()> on_replaced);

  // A signal has no `done`.
  void reload(Reloaded done = {});
  void upgrade();
  // Call when the phase has changed.
  void advance();

 private:
  struct Change {
    bool is_upgrade = false;
    Reloaded done;
  };

  void add(Change change);
  void pass_on(const Change& change) const;
  void on_reloaded(const Reloader::Result& result);
  void prepare_upgrade();
  void begin_upgrade();
  void on_upgrade_ended(const std::string& problem, int pid);
  void finish(const std::string& problem);

  Runtime& runtime_;
  Reloader reloader_;
  HotRestart hot_restart_;
  std::function<void()> on_replaced_;
  std::optional<admin::OldProcessSocket> old_process_socket_;
  std::optional<Change> current_;
  std::deque<Change> waiting_;
  int replaced_by_ = 0;
};

}  // namespace kubefront::supervisor
