#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "proxy/admin/state_file.h"
#include "proxy/config/config.h"
#include "proxy/net/background.h"

namespace kubefront::admin {

// Writes and reads the state file on a thread of its own, so that a slow disk holds up no client.
class StateStore {
 public:
  using Done = std::function<void()>;

  StateStore(const config::Config& config, net::Background& files)
      : config_(config), files_(files) {}

  // What the file holds, if that is known.
  void note_on_disk(std::optional<State> state) { on_disk_ = std::move(state); }

  // `done` follows when the file holds this state or a later one, or when problem() says why not.
  void save(State state, Done done);
  // Calls back if another process has changed the file. Does nothing while an earlier call runs.
  void follow(std::function<void(State)> on_changed);

  bool is_busy() const { return is_busy_; }
  // Why the last state was not saved; empty if it was.
  const std::string& problem() const { return problem_; }

 private:
  void write();

  const config::Config& config_;
  net::Background& files_;
  std::optional<State> on_disk_;
  State wanted_;
  std::vector<Done> waiting_;  // for the next write
  std::string problem_;
  bool is_busy_ = false;
};

}  // namespace kubefront::admin
