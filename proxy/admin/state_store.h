#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "proxy/admin/state_file.h"
#include "proxy/config/config.h"
#include "proxy/net/background.h"

namespace kubefront::admin {

// Writes the state file on a thread of its own, so that a slow disk holds up no client.
class StateStore {
 public:
  using Done = std::function<void()>;

  StateStore(const config::Config& config, net::Background& files)
      : config_(config), files_(files) {}

  // What the file holds, if that is known.
  void note_on_disk(std::optional<State> state) { on_disk_ = std::move(state); }

  // `done` follows when the file holds this state or a later one, or when problem() says why not.
  void save(State state, Done done);
  // Looks whether the disk has room for the next change. Does nothing while an earlier call runs.
  void check_room();

  bool is_busy() const { return is_busy_; }
  bool is_full() const { return is_full_; }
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
  bool is_checking_ = false;
  bool is_full_ = false;
};

}  // namespace kubefront::admin
