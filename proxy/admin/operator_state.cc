#include "proxy/admin/operator_state.h"

#include <algorithm>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/config/rule_checks.h"
#include "proxy/peers/message.h"
#include "tls/certificate.h"

namespace kubefront::admin {
namespace {

using peers::unix_milliseconds;

bool has_drain(const std::vector<Ledger::Drain>& drains, const std::string& address) {
  return std::ranges::count(drains, address, &Ledger::Drain::address) > 0;
}

// So that each instance's log tells what was in force there.
void log_differences(const Ledger& before, const Ledger& after) {
  for (const CommandRule& each : after.rules()) {
    const CommandRule* old = before.find_rule(each.rule.name);
    if (old != nullptr && old->rule == each.rule && old->expires == each.expires) continue;
    log::change("rule learnt from another process",
                {{"rule", each.rule.name},
                 {"action", each.rule.describe_action()},
                 {"match", each.rule.match.to_flags()},
                 {"expires", each.expires > 0 ? tls::format_time(each.expires) : "never"},
                 {"by", each.by}});
  }
  for (const CommandRule& each : before.rules()) {
    if (after.find_rule(each.rule.name) != nullptr) continue;
    log::change("rule removed by another process",
                {{"rule", each.rule.name}, {"match", each.rule.match.to_flags()}});
  }
  for (const Ledger::Drain& each : after.drains()) {
    if (!has_drain(before.drains(), each.address))
      log::change("backend drained by another process", {{"backend", each.address}});
  }
  for (const Ledger::Drain& each : before.drains()) {
    if (!has_drain(after.drains(), each.address))
      log::change("backend undrained by another process", {{"backend", each.address}});
  }
}

}  // namespace

OperatorState::OperatorState(net::Loop& loop, const config::Config& config, net::Background& files,
                             admit::Enforcer& workers, health::HealthMonitor& health,
                             Others& others)
    : loop_(loop),
      config_(config),
      workers_(workers),
      health_(health),
      others_(others),
      store_(config, files),
      ticker_(loop, Callback::to<&OperatorState::tick>(this)) {
  ticker_.start(0s);
}

void OperatorState::adopt(const State& saved) {
  for (const Ledger::Drain& drain : saved.ledger.drains())
    log::info("backend stays drained", {{"backend", drain.address}});
  store_.note_on_disk(saved);
  note_change(ledger_.merge(saved.ledger));
  is_unsaved_ = true;  // the store will see whether it is
}

void OperatorState::reconfigure() {
  for (const config::RuleFinding& finding : config::check_rules(config_)) {
    log::warning("a rule does not do what it says", {{"cause", finding.text}});
  }
  for (const CommandRule& each : ledger_.rules()) {
    if (config_.mode == config::Mode::kTerminate || each.rule.applies_to_connections()) continue;
    log::error("passthrough mode cannot apply a saved rule",
               {{"rule", each.rule.name}, {"match", each.rule.match.to_flags()}});
  }
  drop_expired_rules();
  publish();
}

void OperatorState::note_backends(const upstream::BackendSet& backends) {
  const std::set<std::string> before = std::exchange(backends_, {});
  for (const upstream::BackendStatus& status : backends.backends) {
    backends_.insert(status.backend->label());
    removed_backends_.erase(status.backend->label());
  }
  for (const std::string& address : before) {
    if (backends_.contains(address)) continue;
    removed_backends_.insert(address);
    ticker_.start(0s);
  }
}

void OperatorState::set_rule(const CommandRule& rule) {
  note_change(ledger_.set_rule(rule, unix_milliseconds()));
}

void OperatorState::remove_rule(const std::string& name) {
  note_change(ledger_.remove_rule(name, unix_milliseconds()));
}

void OperatorState::drain(const std::string& address, bool is_forced) {
  note_change(ledger_.drain(address, is_forced, unix_milliseconds()));
}

void OperatorState::undrain(const std::string& address) {
  note_change(ledger_.undrain(address, unix_milliseconds()));
}

void OperatorState::merge(const Ledger& theirs) {
  const Ledger before = ledger_;
  const Ledger differed = ledger_.merge(theirs);
  if (differed.empty()) return;
  ledger_.expire(unix_milliseconds());
  log_differences(before, ledger_);
  note_change(differed);
  settle([] {});
}

void OperatorState::note_change(const Ledger& change) {
  if (change.empty()) return;
  is_unsaved_ = true;
  others_.spread(change);
  apply_drains();
}

void OperatorState::apply_drains() {
  const std::vector<Ledger::Drain> wanted = ledger_.drains();
  for (const health::Drain& drain : std::vector(health_.drains())) {
    if (drain.ended == 0 && !has_drain(wanted, drain.address)) health_.end_drain(drain.address);
  }
  for (const Ledger::Drain& drain : wanted) {
    health_.begin_drain({.address = drain.address,
                         .began = drain.began / 1000,
                         .is_forced = drain.is_forced,
                         .was_learnt_late = !health_.all_checked() || backends_.empty()});
  }
}

void OperatorState::settle(std::function<void()> done) {
  publish([this, done = std::move(done)] {
    if (standing_ == Standing::kFollowing) return done();
    is_unsaved_ = false;
    peers_offered_ = others_.peers_to_remember();
    offered_at_ = loop_.now();
    store_.save({ledger_, peers_offered_}, done);
  });
}

void OperatorState::require_writable() const {
  if (is_read_only()) throw Error("kubefront is being upgraded; try again in a moment");
}

// `done` also waits for an earlier call whose rules are still on their way.
void OperatorState::publish(std::function<void()> done) {
  if (book_.update(ledger_.rules(), config_.rules)) {
    ++publishing_;
    workers_.set_rules(book_.rule_set(), [this] {
      if (--publishing_ > 0) return;
      for (const auto& each : std::exchange(when_published_, {})) each();
    });
  }
  publishing_ > 0 ? when_published_.push_back(std::move(done)) : done();
}

void OperatorState::tick() {
  constexpr Duration kBetweenTries = 5s;
  ticker_.start(250ms);
  if (drop_expired_rules()) publish();
  if (standing_ != Standing::kInCharge) return;
  end_drains_of_removed_backends();
  if (loop_.now() - room_checked_at_ >= kBetweenTries) {
    room_checked_at_ = loop_.now();
    store_.check_room();
  }
  const bool should_retry = !save_problem().empty() && loop_.now() - offered_at_ >= kBetweenTries;
  if (!store_.is_busy() && publishing_ == 0 &&
      (should_retry || is_unsaved_ || peers_offered_ != others_.peers_to_remember())) {
    settle([] {});
  }
}

// The file may keep them until its next change, since each has its end with it.
bool OperatorState::drop_expired_rules() {
  const std::vector<CommandRule> ended = ledger_.expire(unix_milliseconds());
  for (const CommandRule& each : ended) {
    if (standing_ == Standing::kFollowing) break;
    log::change("rule expired", {{"rule", each.rule.name}, {"match", each.rule.match.to_flags()}});
  }
  return !ended.empty();
}

// Instances drop a backend one after another, and it must stay drained on those that have it.
void OperatorState::end_drains_of_removed_backends() {
  for (const std::string& address : std::set(removed_backends_)) {
    const bool is_drained = has_drain(ledger_.drains(), address);
    if (is_drained && others_.may_have_backend(address)) continue;
    removed_backends_.erase(address);
    if (is_drained) undrain(address);
  }
}

}  // namespace kubefront::admin
