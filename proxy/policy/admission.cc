#include "proxy/policy/admission.h"

#include "proxy/policy/faults.h"
#include "proxy/request/bearer_token.h"

namespace kubefront::policy {
namespace {

using Outcome = naming::AwaitedName::Outcome;
using Purpose = rules::RuleSet::Purpose;
using request::Verdict;

// The objects that serve one request, on both of its connections.
constexpr size_t kRequestBytes = 3072;
constexpr size_t kOrdinaryHeadBytes = 2048;

// All pods of a DaemonSet are one caller. So are all who have not shown who they are.
ClientId queue_share_of(const request::Caller& caller) {
  const request::Principal& principal = *caller.principal();
  if (principal.user) return std::hash<std::string_view>()(principal.user->name) | 1;
  if (principal.claim.empty() || !caller.is_authenticated()) return caller.id();
  return ~std::hash<std::string_view>()(principal.claim) | 1;  // never the named user's
}

template <class Part>
void discard(net::Loop& loop, std::unique_ptr<Part>& part) {
  if (!part) return;
  part->release();
  loop.dispose(std::move(part));
}

}  // namespace

Verdict Admission::admit() {
  constexpr std::array kSteps{&Admission::charge_memory, &Admission::apply_rules,
                              &Admission::queue_list, &Admission::take_connection};
  while (next_step_ < kSteps.size()) {
    Verdict verdict = (this->*kSteps[next_step_++])();
    if (!std::holds_alternative<request::Pass>(verdict)) return verdict;
  }
  is_admitted_ = true;
  return request::Pass{};
}

void Admission::resume(const Verdict& verdict) {
  on_verdict(std::holds_alternative<request::Pass>(verdict) ? admit() : verdict);
}

Verdict Admission::charge_memory() {
  // The head twice, for the copy on its way to a backend.
  charge_.set(kRequestBytes + request_.head.capacity() + request_.head.bytes());
  if (const std::optional<request::LocalReply> fault = find_fault(request_)) return *fault;
  // Memory is shed between two reads. This stops what a single read can ask for.
  const MemoryAccount& memory = charge_.account();
  if (memory.budget().is_exceeded() && memory.held() > memory.budget().limit() / 8) {
    return request::LocalReply{
        429, "this connection has too much data in flight (limits.buffered_bytes)",
        config::Limit::kBufferedBytes, true};
  }
  return request::Pass{};
}

Verdict Admission::apply_rules() {
  const rules::RuleSet* rules = policies().rules.get();
  if (rules == nullptr) return request::Pass{};
  if (rules->blocks_by_name() && request_.caller->certificate() != request::Certificate::kValid &&
      request::has_two_tokens(request_.head)) {
    return request::LocalReply{
        400, "the request has two tokens, so the rules cannot tell whose it is; send one",
        config::Limit::kMalformed};
  }
  policies().reviewer.recall_name(*request_.caller->principal());
  const rules::Decision decision = rules->decide(
      request_, quota_.rules, may_ask_for_name() ? Purpose::kFirstLook : Purpose::kFinal);
  if (decision.needs_name) return await_name();
  // Otherwise a blocked user could get through by making the review fail.
  if (decision.is_block_in_doubt && review_ == Outcome::kUnavailable) {
    return request::LocalReply{429,
                               "no apiserver has said whose token this is, which a rule must know",
                               config::Limit::kTokenReview, true};
  }
  if (decision.rule && decision.rule->rule().block) return decision.rule->refuse();
  follow(decision);
  return throttle_ ? throttle_->acquire() : request::Pass{};
}

void Admission::follow(const rules::Decision& decision) {
  is_exempt_ = decision.rule && decision.rule->rule().exempt;
  request_.backends.reset();
  if (decision.backends)
    request_.backends = {decision.backends, &decision.backends->rule().backends};
  if (throttle_ && throttle_->rule() == decision.rule) return;
  discard(loop(), throttle_);
  if (!decision.rule || !decision.rule->rule().throttle) return;
  const ClientId payer = decision.rule->payer_for(rules::Who::of(*request_.caller), decision.fit);
  throttle_ = std::make_unique<rules::ThrottlePermit>(
      loop(), decision.rule, payer, [this](const Verdict& verdict) { resume(verdict); });
}

Verdict Admission::queue_list() {
  if (!policies().config.queue_lists || is_exempt_) return request::Pass{};
  const std::optional<lists::ListKey> key = lists::ListKey::of(request_);
  if (!key) return request::Pass{};
  const request::Caller& caller = *request_.caller;
  policies().reviewer.recall_name(*caller.principal());
  if (const request::UserPtr& user = caller.principal()->user; user && user->is_administrator()) {
    return request::Pass{};
  }
  lists::QueuedList::Owner& owner = *this;
  list_ =
      std::make_unique<lists::QueuedList>(policies().lists, *key, queue_share_of(caller), owner);
  return list_->start();
}

// Its name decides whose turn it waits for, and whether it waits at all.
void Admission::on_list_queued() {
  if (!may_ask_for_name()) return;
  discard(loop(), list_);
  await_name();
}

Verdict Admission::take_connection() {
  if (acquire()) return request::Pass{};
  return request::Suspend{};
}

bool Admission::may_ask_for_name() const {
  return !review_ && request_.caller->principal()->is_unnamed_token() &&
         policies().reviewer.is_enabled();
}

// The review takes the backend connection that the request would have, so a flood of made-up
// tokens is bounded as it is without one.
Verdict Admission::await_name() {
  --next_step_;  // that step begins again afterwards
  if (!acquire()) return request::Suspend{};
  awaited_name_ =
      std::make_unique<naming::AwaitedName>(policies().reviewer, request_, [this](Outcome outcome) {
        review_ = outcome;
        discard(loop(), awaited_name_);
        Permit::release();
        resume(request::Pass{});
      });
  return request::Suspend{};
}

std::optional<request::LocalReply> Admission::reconsider() {
  // One that has been sent ends soon by itself, and a write's client must learn its fate.
  if (is_admitted_ && !request_.is_long_running()) return std::nullopt;
  policies().reviewer.recall_name(*request_.caller->principal());
  const rules::Decision decision =
      policies().rules ? policies().rules->decide(request_, quota_.rules, Purpose::kRecheck)
                       : rules::Decision();
  if (decision.rule && decision.rule->rule().block) return decision.rule->refuse();
  if (!is_admitted_) return std::nullopt;
  const rules::ThrottlePermit* before = throttle_.get();
  follow(decision);
  if (!throttle_ || throttle_.get() == before || throttle_->adopt() || !request_.is_watch())
    return std::nullopt;
  return decision.rule->refuse();
}

void Admission::note_head(const http::Head& head) {
  note_answered();
  if (list_) return list_->note_head(head);
  // Only what kube-apiserver surely answers itself, and we have not held.
  const kube::RequestClass& kind = request_.kind;
  if (head.status == 200 && kind.verb == kube::Verb::kGet && kind.is_resource &&
      !kind.long_running && !throttle_ && !review_ &&
      (kind.group.empty() || kind.group == "coordination.k8s.io")) {
    policies().lists.get_latency.note(loop().now() - request_.received_at, loop().now());
  }
}

void Admission::note_watching() {
  charge_.set(std::max(request_.head.bytes(), kOrdinaryHeadBytes) - kOrdinaryHeadBytes);
}

void Admission::on_list_over() {
  discard(loop(), list_);
}

void Admission::release() {
  discard(loop(), awaited_name_);
  discard(loop(), throttle_);
  discard(loop(), list_);
  Permit::release();
}

}  // namespace kubefront::policy
