#include "proxy/admin/operator_state.h"

#include <algorithm>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/config/rule_checks.h"
#include "tls/certificate.h"

namespace kubefront::admin {

OperatorState::OperatorState(net::Loop& loop, const config::Config& config, net::Background& files,
                             admit::Enforcer& workers, health::HealthMonitor& health)
    : loop_(loop),
      config_(config),
      workers_(workers),
      health_(health),
      store_(config, files),
      ticker_(loop, Callback::to<&OperatorState::tick>(this)) {
  ticker_.start(0s);
}

void OperatorState::adopt(State state, bool is_saved) {
  for (const std::string& address : state.drained) {
    log::info("backend stays drained", {{"backend", address}});
    set_draining(address, true);
  }
  store_.note_on_disk(is_saved ? std::optional(state) : std::nullopt);
  drains_offered_.reset();
  rules_ = std::move(state.rules);
}

void OperatorState::reconfigure() {
  for (const config::RuleFinding& finding : config::check_rules(config_)) {
    log::warning("a rule does not do what it says", {{"cause", finding.text}});
  }
  for (const CommandRule& each : rules_) {
    if (config_.mode == config::Mode::kTerminate || each.rule.applies_to_connections()) continue;
    log::error("passthrough mode cannot apply a saved rule",
               {{"rule", each.rule.name}, {"match", each.rule.match.to_flags()}});
  }
  drop_expired_rules();
  publish();
}

void OperatorState::set_draining(const std::string& address, bool draining) {
  health_.set_draining(address, draining);
}

void OperatorState::settle(std::function<void()> done) {
  publish([this, done = std::move(done)] {
    drains_offered_ = drained();
    offered_at_ = loop_.now();
    store_.save(state(), done);
  });
}

void OperatorState::require_writable() const {
  if (is_read_only()) throw Error("kubefront is being upgraded; try again in a moment");
}

std::vector<std::string> OperatorState::drained() const {
  std::vector<std::string> addresses;
  for (const health::Drain& drain : health_.drains()) {
    if (drain.ended == 0) addresses.push_back(drain.address);
  }
  std::ranges::sort(addresses);
  return addresses;
}

void OperatorState::publish(std::function<void()> done) {
  book_.update(rules_, config_.rules) ? workers_.set_rules(book_.rule_set(), std::move(done))
                                      : done();
}

void OperatorState::tick() {
  constexpr Duration kBetweenTries = 5s;
  ticker_.start(250ms);
  if (drop_expired_rules()) publish();
  if (standing_ == Standing::kFollowing) {
    store_.follow([this](State state) {
      rules_ = std::move(state.rules);
      drop_expired_rules();
      publish();
    });
  } else if (standing_ == Standing::kInCharge && !store_.is_busy()) {
    // A drain also ends when its backend is removed, and may be older than the `state_dir`.
    const bool should_retry = !save_problem().empty() && loop_.now() - offered_at_ >= kBetweenTries;
    if (should_retry || drains_offered_ != drained()) settle([] {});
  }
}

// The file may keep them until its next change, since each has its end with it.
bool OperatorState::drop_expired_rules() {
  return std::erase_if(rules_, [&](const CommandRule& each) {
           if (each.expires == 0 || tls::unix_now() < each.expires) return false;
           if (standing_ != Standing::kFollowing) {
             log::change("rule expired",
                         {{"rule", each.rule.name}, {"match", each.rule.match.to_flags()}});
           }
           return true;
         }) > 0;
}

}  // namespace kubefront::admin
