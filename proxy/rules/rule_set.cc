#include "proxy/rules/rule_set.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>

namespace kubefront::rules {
namespace {

uint64_t next_generation() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

bool is_block_by_name(const RulePtr& active) {
  const config::Rule& rule = active->rule();
  return rule.block && !rule.count_only && rule.match.names_someone();
}

// Counts what the rule would have refused, as far as that needs no state beyond its rate.
void count_trial(ActiveRule& active, const request::RequestInfo& request, Fit fit) {
  ++active.counts().matched;
  const TimePoint now = request.received_at;
  if (active.rule().block ||
      (active.rule().throttle &&
       !active.throttle().book_start(active.payer_for(Who::of(*request.caller), fit), now, now))) {
    ++active.counts().refused;
  }
}

}  // namespace

RuleSet::RuleSet(std::vector<RulePtr> rules)
    : rules_(std::move(rules)),
      generation_(next_generation()),
      blocks_by_name_(std::ranges::any_of(rules_, is_block_by_name)) {}

void RuleSet::refresh(Candidates& candidates, const request::RequestInfo& request,
                      bool impersonating) const {
  const request::PrincipalPtr& principal = request.caller->principal();
  const bool is_named = principal->user != nullptr;
  if (!impersonating && candidates.generation_ == generation_ &&
      candidates.principal_ == principal && candidates.was_named_ == is_named) {
    return;
  }
  candidates.generation_ = impersonating ? 0 : generation_;
  candidates.principal_ = principal;
  candidates.was_named_ = is_named;
  candidates.entries_.clear();
  const Who who = Who::of(*request.caller);
  for (uint32_t i = 0; i < rules_.size(); ++i) {
    const config::Rule& rule = rules_[i]->rule();
    // Whom it acts as is only its claim, so that can get it blocked and nothing else.
    const Fit fit = impersonating && rule.block && fits_impersonated(rule.match, who, request.head)
                        ? Fit::kYes
                        : fit_of(rule.match, who);
    if (fit != Fit::kNo) candidates.entries_.push_back({i, fit});
  }
}

Decision RuleSet::decide(const request::RequestInfo& request, Candidates& candidates,
                         Purpose purpose) const {
  refresh(candidates, request, impersonates(request.head));
  Decision decision;
  if (candidates.entries_.empty()) return decision;
  const What what(request.head, request.kind);
  const bool is_account = request.caller->principal()->claims_service_account;
  boost::container::small_vector<Candidates::Entry, 8> trials;
  bool may_be_spared = false;
  for (const auto& [index, fit] : candidates.entries_) {
    const RulePtr& active = rules_[index];
    const config::Rule& rule = active->rule();
    if (!what.fits(rule.match)) continue;
    if (rule.count_only) {
      if (fit != Fit::kUnknown) trials.push_back({index, fit});
      continue;
    }
    // A service account's token is that account's or nobody's, so its block needs no apiserver.
    if (fit != Fit::kYes && purpose == Purpose::kFirstLook && !(rule.block && is_account)) {
      return {.needs_name = true};
    }
    // A claim can get a request refused, and nothing more.
    if (fit == Fit::kUnknown || (fit == Fit::kClaimed && !rule.block && !rule.throttle)) {
      decision.is_block_in_doubt = decision.is_block_in_doubt || rule.block;
      may_be_spared = may_be_spared || (!rule.block && active->origin() == Origin::kFile);
      continue;
    }
    if (rule.block) decision.is_block_in_doubt = may_be_spared;
    // A command's throttle must not lift what the file forbids, so the search goes on after it.
    if (!decision.rule || rule.block) {
      decision.rule = active;
      decision.fit = fit;
    }
    if (!rule.backends.empty() && fit == Fit::kYes) decision.backends = active;
    if (rule.block || active->origin() == Origin::kFile) break;
  }
  if (purpose == Purpose::kRecheck) return decision;
  for (const auto& [index, fit] : trials) count_trial(*rules_[index], request, fit);
  if (decision.rule) ++decision.rule->counts().matched;
  if (decision.backends && decision.backends != decision.rule)
    ++decision.backends->counts().matched;
  return decision;
}

RulePtr RuleSet::decide_connection(std::string_view ip, Purpose purpose) const {
  for (const RulePtr& active : rules_) {
    const config::Rule& rule = active->rule();
    if (!rule.applies_to_connections() || !rule.match.allows_address(ip)) continue;
    if (purpose != Purpose::kRecheck) {
      ++active->counts().matched;
      if (rule.count_only && rule.block) ++active->counts().refused;
    }
    if (!rule.count_only) return active;
  }
  return nullptr;
}

}  // namespace kubefront::rules
