#include "proxy/admin/state_store.h"

#include <memory>
#include <utility>

#include "proxy/base/log.h"

namespace kubefront::admin {

void StateStore::save(State state, Done done) {
  wanted_ = std::move(state);
  waiting_.push_back(std::move(done));
  if (!is_busy_) write();
}

void StateStore::write() {
  const auto finish = [this, state = wanted_,
                       waiting = std::exchange(waiting_, {})](const std::string& error) {
    if (error.empty()) on_disk_ = state;
    if (!error.empty() && error != problem_) {
      log::error("the rules and drains are in force, but not saved", {{"cause", error}});
    } else if (error.empty() && !problem_.empty()) {
      log::info("the rules and drains are saved now");
    }
    problem_ = error;
    for (const Done& done : waiting) done();
    is_busy_ = false;
    if (!waiting_.empty()) write();
  };
  is_busy_ = true;
  if (config_.state_dir.empty() || wanted_ == on_disk_) return finish("");
  files_.run([folder = config_.state_dir, state = wanted_] { save_state(folder, state); }, finish);
}

void StateStore::follow(std::function<void(State)> on_changed) {
  if (config_.state_dir.empty() || std::exchange(is_busy_, true)) return;
  auto found = std::make_shared<State>();
  files_.run([folder = config_.state_dir, found] { *found = load_state(folder); },
             [this, found, on_changed = std::move(on_changed)](const std::string& error) {
               is_busy_ = false;
               if (!error.empty()) {
                 log::error("the old process keeps the rules that it has", {{"cause", error}});
               } else if (*found != on_disk_) {
                 // With nothing to compare, the file is older than what this process has.
                 if (std::exchange(on_disk_, *found)) on_changed(*found);
               }
             });
}

}  // namespace kubefront::admin
