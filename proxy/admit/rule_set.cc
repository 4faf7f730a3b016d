#include "proxy/admit/rule_set.h"

#include <algorithm>

namespace kubefront::admit {
namespace {

uint64_t next_generation() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

bool any_has(const std::vector<RulePtr>& rules, config::MatchKey key) {
  return std::ranges::any_of(rules,
                             [key](const RulePtr& each) { return each->rule().match.has(key); });
}

}  // namespace

void Decision::count(const request::RequestInfo& request) const {
  if (rule) ++rule->counts().matched;
  if (backends && backends != rule) ++backends->counts().matched;
  // What each would have refused, as far as that needs no state beyond its rate.
  const TimePoint now = request.received_at;
  for (const auto& [trial, trial_fit] : trials) {
    ++trial->counts().matched;
    if (trial->rule().block ||
        (trial->rule().throttle &&
         !trial->throttle().book_turn(trial->throttle_key(*request.caller, trial_fit), now, now))) {
      ++trial->counts().refused;
    }
  }
}

RuleSet::RuleSet(std::vector<RulePtr> rules)
    : rules_(std::move(rules)),
      generation_(next_generation()),
      names_a_user_(any_has(rules_, config::MatchKey::kUser)),
      names_a_group_(any_has(rules_, config::MatchKey::kGroup)) {}

void RuleSet::refresh(Candidates& candidates, const request::RequestInfo& request) const {
  const request::PrincipalPtr& principal = request.caller->principal();
  const bool impersonating = impersonates(request.head);
  if (!impersonating && candidates.generation_ == generation_ &&
      candidates.principal_ == principal && candidates.user_ == principal->user &&
      candidates.was_local_account_ == principal->is_local_account) {
    return;
  }
  candidates.generation_ = impersonating ? 0 : generation_;
  candidates.principal_ = principal;
  candidates.user_ = principal->user;
  candidates.was_local_account_ = principal->is_local_account;
  candidates.entries_.clear();
  const Who who(*request.caller);
  for (uint32_t i = 0; i < rules_.size(); ++i) {
    const config::Rule& rule = rules_[i]->rule();
    // Whom a caller acts as is only its claim, so that can get it blocked and nothing else.
    Fit fit = impersonating && rule.block && fits_impersonated(rule.match, who, request.head)
                  ? Fit::kYes
                  : fit_of(rule.match, who);
    // Such a token is that account's or nobody's, so its block needs no apiserver.
    if (fit == Fit::kClaimed && rule.block && principal->is_local_account) fit = Fit::kYes;
    if (fit != Fit::kNo) candidates.entries_.push_back({i, fit});
  }
}

Decision RuleSet::decide(const request::RequestInfo& request, Candidates& candidates) const {
  refresh(candidates, request);
  Decision decision;
  if (candidates.entries_.empty()) return decision;

  const What what(request.head, request.kind);
  bool may_be_spared = false;
  for (const auto& [index, fit] : candidates.entries_) {
    const RulePtr& active = rules_[index];
    const config::Rule& rule = active->rule();
    if (!what.fits(rule.match)) continue;
    if (rule.count_only) {
      if (fit >= Fit::kClaimed) decision.trials.emplace_back(active.get(), fit);
      continue;
    }
    decision.needs_name |=
        fit != Fit::kYes || (rule.throttle && rule.throttle->per == config::Throttle::Per::kUser);
    if (fit == Fit::kUnlikely) continue;
    // A claim can get a request refused, and nothing more.
    if (fit == Fit::kUnknown || (fit == Fit::kClaimed && !rule.block && !rule.throttle)) {
      if (rule.block && !decision.block_in_doubt) decision.block_in_doubt = active;
      may_be_spared |= !rule.block && active->origin() == Origin::kFile;
      continue;
    }
    if (rule.block) {
      decision.needs_name = may_be_spared || fit != Fit::kYes;
      decision.block_in_doubt = decision.needs_name ? active : nullptr;
    }
    // A command's throttle must not lift what the file forbids, so the search goes on after it.
    if (!decision.rule || rule.block) {
      decision.rule = active;
      decision.fit = fit;
    }
    if (!rule.backends.empty() && fit == Fit::kYes) decision.backends = active;
    if (rule.block || active->origin() == Origin::kFile) break;
  }
  return decision;
}

RulePtr RuleSet::decide_connection(std::string_view ip, bool is_new) const {
  for (const RulePtr& active : rules_) {
    const config::Rule& rule = active->rule();
    if (!rule.applies_to_connections() || !rule.match.allows_address(ip)) continue;
    if (is_new) {
      ++active->counts().matched;
      if (rule.count_only && rule.block) ++active->counts().refused;
    }
    if (!rule.count_only) return active;
  }
  return nullptr;
}

}  // namespace kubefront::admit
