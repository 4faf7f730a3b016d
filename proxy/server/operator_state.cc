#include "proxy/server/operator_state.h"

#include "files/error.h"
#include "proxy/config/rule_checks.h"

namespace kubefront::server {

OperatorState::OperatorState(net::Loop& loop, const config::Config& config, WorkerPool& workers,
                             const HotRestart& hot_restart)
    : config_(config),
      workers_(workers),
      hot_restart_(hot_restart),
      ticker_(loop, Callback::to<&OperatorState::tick>(this)) {
  commit(config.state_dir.empty() ? control::State() : control::load_state(config.state_dir));
  tick();
}

control::State OperatorState::prepare(const config::Config& next) const {
  if (next.state_dir == config_.state_dir) return state_;
  if (config_.state_dir.empty()) return control::load_state(next.state_dir);
  throw Error(
      "`state_dir` cannot change in a reload, since that would drop its rules; copy its "
      "files, and send SIGUSR2 to start a new process with it");
}

void OperatorState::commit(control::State state) {
  state_ = std::move(state);
  for (const config::RuleFinding& finding : config::check_rules(config_)) {
    log::warning("a rule does not do what it says", {{"cause", finding.text}});
  }
  for (const control::CommandRule& each : state_.rules) {
    if (config_.mode == config::Mode::kTerminate || each.rule.applies_to_connections()) continue;
    log::error("passthrough mode cannot apply a saved rule",
               {{"rule", each.rule.name}, {"match", each.rule.match.to_flags()}});
  }
  drop_expired_rules();
  publish();
}

void OperatorState::set_rules(std::vector<control::CommandRule> rules) {
  save({std::move(rules), state_.drained});
  publish();
}

void OperatorState::set_drained(std::vector<std::string> addresses) {
  std::ranges::sort(addresses);
  if (!config_.state_dir.empty() && addresses != state_.drained)
    save({state_.rules, std::move(addresses)});
}

void OperatorState::require_writable() const {
  if (is_read_only()) throw Error("kubefront is being upgraded; try again in a moment");
}

void OperatorState::save(control::State next) {
  require_writable();
  control::save_state(config_.state_dir, next);
  state_ = std::move(next);
}

void OperatorState::publish() {
  if (!book_.update(state_.rules, config_.rules)) return;
  const rules::RuleSetPtr rules = book_.rule_set();
  for (const auto& worker : workers_) worker->set_rules(rules);
}

void OperatorState::tick() {
  ticker_.start(250ms);
  if (follows_successor_ && !config_.state_dir.empty()) {
    try {
      state_ = control::load_state(config_.state_dir);
    } catch (const Error& error) {
      log::error("the old process keeps the rules that it has", {{"cause", error.what()}});
    }
  }
  const size_t before = state_.rules.size();
  drop_expired_rules();
  if (follows_successor_ || state_.rules.size() != before) publish();
}

// The file may keep them until its next change, since each has its end with it.
void OperatorState::drop_expired_rules() {
  std::erase_if(state_.rules, [&](const control::CommandRule& each) {
    if (each.expires == 0 || tls::unix_now() < each.expires) return false;
    if (!follows_successor_)
      log::change("rule expired",
                  {{"rule", each.rule.name}, {"match", each.rule.match.to_flags()}});
    return true;
  });
}

}  // namespace kubefront::server
