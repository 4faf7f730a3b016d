#pragma once

#include "proxy/control/rule_book.h"
#include "proxy/server/hot_restart.h"
#include "proxy/server/worker_pool.h"

namespace kubefront::server {

// The rules and drains in force. It keeps the state file and the workers in step with them.
class OperatorState {
 public:
  // The owner updates `config` in place, between prepare() and commit(). Throws Error.
  OperatorState(net::Loop& loop, const config::Config& config, WorkerPool& workers,
                const HotRestart& hot_restart);

  // What a reload to `next` would start from. Throws Error, and changes nothing.
  control::State prepare(const config::Config& next) const;
  void commit(control::State state);

  // These two save first. They throw Error, and then change nothing.
  void set_rules(std::vector<control::CommandRule> rules);
  void set_drained(std::vector<std::string> addresses);

  // A new process has read the file, so changes would be lost.
  bool is_read_only() const { return hot_restart_.in_progress() || follows_successor_; }
  // Throws Error if so.
  void require_writable() const;
  // From now on it applies what the new process saves, for the connections that remain here.
  void hand_over() { follows_successor_ = true; }

  const control::State& state() const { return state_; }
  const std::vector<observe::RuleReport>& rules() const { return book_.reports(); }

 private:
  void save(control::State next);
  void publish();
  void tick();
  void drop_expired_rules();

  const config::Config& config_;
  WorkerPool& workers_;
  const HotRestart& hot_restart_;
  control::State state_;
  control::RuleBook book_;
  net::Timer ticker_;
  bool follows_successor_ = false;
};

}  // namespace kubefront::server
