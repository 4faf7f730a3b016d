#include "proxy/admit/admission.h"

#include <array>

#include "proxy/admit/faults.h"

namespace kubefront::admit {
namespace {

using Cause = Wait::Cause;
using config::Limit;
using request::LocalReply;

// The objects that serve one request, on both of its connections.
constexpr size_t kRequestBytes = 3072;
constexpr size_t kOrdinaryHeadBytes = 2048;

constexpr uint8_t kRulesStep = 1;

constexpr Duration kLongestWaitForName = 10s;
constexpr Duration kLongestWaitInQueue = 10s;
constexpr Duration kLongestWaitUnnamed = 100ms;  // in the list queue
constexpr Duration kLongestWaitForProof = 3s;
// As long as the apiserver lets a request wait in its own queues.
constexpr Duration kLongestWaitForConnection = 15s;

LocalReply no_connection(bool invites_retry) {
  return {429, "no connection to an apiserver came free for this client",
          Limit::kBackendConnections, invites_retry};
}

LocalReply rejected_token() {
  return {401, "Unauthorized: the apiserver does not accept this token"};
}

const Metric kNodeRequestsBlocked({"node_requests_blocked_total", "/node_requests/blocked",
                                   "Requests of nodes that a rule has blocked."});
const Metric kNodeRequestsPassed({"node_requests_passed_total", "/node_requests/passed",
                                  "Requests of nodes that met rules, and that none has blocked."});

}  // namespace

Verdict Admission::admit() {
  constexpr std::array kSteps{&Admission::charge_memory, &Admission::apply_rules,
                              &Admission::pass_throttle, &Admission::queue_list,
                              &Admission::await_proof,   &Admission::take_connection};
  if (wait_) policies().shared.tokens.recall(principal());
  for (; next_step_ < kSteps.size(); ++next_step_) {
    Verdict verdict = (this->*kSteps[next_step_])();
    if (!std::holds_alternative<Pass>(verdict)) return verdict;
  }
  is_admitted_ = true;
  return Pass{};
}

Wait& Admission::wait() {
  if (!wait_) wait_ = std::make_unique<Wait>(policies().cluster.loop(), on_wake_);
  return *wait_;
}

Verdict Admission::charge_memory() {
  // The head counts twice, for the copy on its way to a backend.
  charge_.set(kRequestBytes + request_.head.capacity() + request_.head.bytes());
  if (const std::optional<LocalReply> fault = find_fault(request_)) return *fault;
  // Memory is shed between two reads. This stops what a single read can ask for.
  const MemoryAccount& memory = charge_.account();
  if (memory.held() > memory.budget().limit() / 8 && memory.budget().is_exceeded()) {
    return LocalReply{429, "this connection has too much data in flight (limits.buffered_bytes)",
                      Limit::kBufferedBytes, true};
  }
  return Pass{};
}

Verdict Admission::apply_rules() {
  if (!policies().rules && !wait_) return Pass{};
  const Decision decision = decide();
  const bool is_surely_blocked = decision.blocks() && !decision.block_in_doubt;
  if (!is_surely_blocked && waits_for_name(decision.needs_name)) return Suspend{};
  if (!std::exchange(is_counted_, true)) decision.count(request_);
  // Another apiserver might accept the token, so the request must not go on.
  if (own_review_ == request::Naming::kRejected) {
    return decision.blocks() ? decision.rule->refuse() : rejected_token();
  }
  std::optional<LocalReply> refusal = refusal_by(decision);
  if (principal().user && principal().user->is_node) {
    policies().cluster.counts().add(refusal ? kNodeRequestsBlocked : kNodeRequestsPassed);
  }
  if (refusal) return *std::move(refusal);
  follow(decision);
  return Pass{};
}

Decision Admission::decide() {
  return policies().rules ? policies().rules->decide(request_, quota_.rules) : Decision();
}

// Doubt is no permission, or a blocked user could get through by making the review fail.
std::optional<LocalReply> Admission::refusal_by(const Decision& decision) {
  const bool reviews_tokens = policies().cluster.config().review_tokens;
  // With no reviews, a service account's token is taken at its word.
  if (decision.block_in_doubt && (reviews_tokens || !principal().claim.is_account)) {
    policies().reviewer.try_to_name(request_);
    return decision.block_in_doubt->refuse_in_doubt(
        principal(), decision.blocks() ? decision.fit : Fit::kUnknown,
        Doubt::about(principal().naming, reviews_tokens), now());
  }
  return decision.blocks() ? std::optional(decision.rule->refuse()) : std::nullopt;
}

// Returns whether the request has come under another throttle, or another key of it.
bool Admission::follow(const Decision& decision) {
  const RulePtr& rule = decision.rule;
  is_exempt_ = rule && rule->rule().exempt;
  request_.backends.reset();
  if (decision.backends)
    request_.backends = {decision.backends, &decision.backends->rule().backends};
  if (!rule || !rule->rule().throttle) {
    throttled_.reset();
    return false;
  }
  const uint64_t key = rule->throttle_key(*request_.caller, decision.fit);
  if (throttled_ && throttled_->rule == rule && throttled_->permit.key() == key) return false;
  throttled_ = std::make_unique<Throttled>(rule, key, now());
  return true;
}

// One request for each token has it reviewed, and the others wait for their turn behind it. The
// review takes a backend connection in the request's name, which bounds a flood of made-up tokens.
bool Admission::waits_for_name(bool needs_name) {
  if (!own_review_ &&
      (review_ || policies().reviewer.must_await(principal(), needs_name || token_turn_))) {
    if (wait().hold(Cause::kName, kLongestWaitForName)) {
      if (review_) return true;
      if (!token_turn_) token_turn_ = make_turn(policies().shared.reviews, principal());
      if (!enter(*token_turn_) || !has_connection(false)) return true;
      review_ = std::make_unique<Review>(policies().cluster, policies().shared, request_,
                                         std::move(token_turn_),
                                         [this](Review& /*review*/, request::Naming naming) {
                                           own_review_ = naming;
                                           wait_->wake();
                                         });
      return true;
    }
    own_review_ = request::Naming::kFailed;
  }
  review_.reset();
  token_turn_.reset();
  release_connection();
  return false;
}

Verdict Admission::pass_throttle() {
  if (!throttled_) return Pass{};
  Throttle::Permit& permit = throttled_->permit;
  if (permit.enter(now()) || permit.enter(now(), &wait())) {
    if (std::exchange(throttled_->has_waited, false)) ++throttled_->rule->counts().delayed;
    return Pass{};
  }
  throttled_->has_waited = true;
  if (wait().hold_until(Cause::kThrottle, permit.due())) return Suspend{};
  return throttled_->rule->refuse();
}

Verdict Admission::queue_list() {
  const std::optional<ListKey> key = ListKey::of(request_);
  if (!key || !policies().cluster.config().queue_lists || is_exempt_ ||
      (principal().user && principal().user->is_administrator())) {
    list_.reset();
    return Pass{};
  }
  if (!list_) {
    list_ = std::make_unique<QueuedList>(policies().cluster.loop(), policies().shared.lists, *key,
                                         request_.caller->payer());
  }
  if (enter(*list_)) return Pass{};
  // The token's name decides whose turn the list waits for, and whether it waits at all.
  if (!own_review_ && policies().reviewer.must_await(principal(), true)) {
    if (wait().hold(Cause::kListQueue, kLongestWaitUnnamed)) return Suspend{};
    list_.reset();
    next_step_ = kRulesStep;
    waits_for_name(true);
    return Suspend{};
  }
  if (wait().hold(Cause::kListQueue, kLongestWaitInQueue)) return Suspend{};
  return LocalReply{429, "the apiservers are strained, and too many large lists wait (queue_lists)",
                    Limit::kListQueue, true};
}

// A pod that reconnects opens all its watches at once, and each would cost an apiserver a TLS
// handshake. So one goes ahead, and its answer lets the others share a connection.
Verdict Admission::await_proof() {
  if (request_.is_watch() && request_.caller->awaits_proof()) {
    if (!token_turn_) token_turn_ = make_turn(policies().shared.proofs, principal());
    if (enter(*token_turn_)) return Pass{};
    if (wait().hold(Cause::kFirstAnswer, kLongestWaitForProof)) return Suspend{};
  }
  token_turn_.reset();
  return Pass{};
}

Verdict Admission::take_connection() {
  if (request_.may_share_connection()) {
    token_turn_.reset();
    release_connection();
    return Pass{};
  }
  if (has_connection(request_.has_body)) return Pass{};
  if (wait().hold(Cause::kConnection, kLongestWaitForConnection)) return Suspend{};
  return no_connection(true);
}

bool Admission::has_connection(bool has_body) {
  Shared& shared = policies().shared;
  if (!entry_connection_ && !own_connection_) {
    if (const Payer payer = request_.caller->payer(); payer.is_stranger()) {
      const Payer connection{payer.member, reinterpret_cast<uintptr_t>(&quota_)};
      entry_connection_ = std::make_unique<Gate<EntryConnections>::Ticket>(
          shared.entry_connections, EntryConnections::Need{connection, has_body});
    } else {
      own_connection_ = std::make_unique<Gate<OwnConnections>::Ticket>(shared.own_connections,
                                                                       OwnConnections::Need{payer});
    }
  }
  if (!(entry_connection_ ? enter(*entry_connection_) : enter(*own_connection_))) return false;
  if (!std::exchange(is_connected_, true)) ++quota_.own_connections;
  return true;
}

std::optional<LocalReply> Admission::reconsider() {
  if (!is_admitted_) {
    // Its turn may be one to prove its token, which must not pass for one to have it reviewed.
    if (std::exchange(next_step_, kRulesStep) != kRulesStep) token_turn_.reset();
    wait().wake();
    return std::nullopt;
  }
  // One that has been sent ends soon by itself, and a write's client must learn its fate.
  if (!request_.is_long_running()) return std::nullopt;
  policies().shared.tokens.recall(principal());
  const Decision decision = decide();
  // It is reconsidered again when its review has ended.
  if (decision.block_in_doubt && policies().reviewer.will_name(principal())) return std::nullopt;
  if (std::optional<LocalReply> refusal = refusal_by(decision)) return refusal;
  if (!follow(decision) || throttled_->permit.adopt() || !request_.is_watch()) return std::nullopt;
  return decision.rule->refuse();
}

std::optional<LocalReply> Admission::note_head(const http::Head& head) {
  token_turn_.reset();
  if (list_) list_->note_head(head);
  if (!entry_connection_) return std::nullopt;
  own_connection_ = std::make_unique<Gate<OwnConnections>::Ticket>(
      policies().shared.own_connections, OwnConnections::Need{request_.caller->payer()});
  if (own_connection_->enter()) {
    entry_connection_.reset();
  } else if (request_.is_long_running() && head.status < 300) {
    return no_connection(request_.is_replayable());
  }
  return std::nullopt;
}

void Admission::note_bytes(size_t bytes) {
  if (list_ && list_->is_over()) list_.reset();
  if (list_) list_->note_bytes(bytes);
}

void Admission::note_list_complete() {
  if (list_) list_->note_complete();
  list_.reset();
}

void Admission::note_watching() {
  charge_.set(std::max(request_.head.bytes(), kOrdinaryHeadBytes) - kOrdinaryHeadBytes);
}

void Admission::release_connection() {
  if (std::exchange(is_connected_, false)) --quota_.own_connections;
  entry_connection_.reset();
  own_connection_.reset();
}

void Admission::release() {
  review_.reset();
  token_turn_.reset();
  throttled_.reset();
  list_.reset();
  release_connection();
}

}  // namespace kubefront::admit
