#include "proxy/policy/connection_share.h"

namespace kubefront::policy {
namespace {

// What the apiserver allows one connection.
constexpr size_t kMaxUnansweredPerConnection = 100;

constexpr Duration kMaxWaitForProof = 1s;

bool is_unproven_watch(const request::RequestInfo& request) {
  return request.is_watch() && request.caller->awaits_proof();
}

ClientId address_of(const request::Caller& caller) {
  return std::hash<std::string_view>()(caller.ip());
}

}  // namespace

bool ConnectionShare::has_room(const Client& client, const request::RequestInfo& request) const {
  const request::Caller& caller = *request.caller;
  if (client.unanswered_ >= kMaxUnansweredPerConnection) return false;
  if (caller.is_authenticated())
    return proven_.has_room(caller.id(), static_cast<double>(capacity_.proven));
  const auto capacity = static_cast<double>(capacity_.unproven);
  if (client.held_ > 0) return unproven_.has_room(address_of(caller), capacity);
  // Many clients may be behind one address, and each token needs one request to be proven. So a
  // connection's first may go further: all the way, if it has no body with which to drag it out.
  const double free = unproven_.free_of(capacity);
  return free >= 1 && (!request.has_body || unproven_.held_by(address_of(caller)) < 3 * free);
}

// A pod that reconnects opens all its watches at once, and each would cost an apiserver a TLS
// handshake. So one goes ahead, and its answer lets the others share a connection.
bool ConnectionShare::waits_for_proof(const Client& client, const request::RequestInfo& request) {
  if (loop_.now() >= client.proof_due_ || !is_unproven_watch(request)) return false;
  if (!admit_later_.is_linked()) admit_later_.start(kMaxWaitForProof);
  return true;
}

// One request for each client in each round, until a round admits none.
void ConnectionShare::admit_waiting() {
  for (bool admitted = true; std::exchange(admitted, false);) {
    visit_each(waiting_, [&](Client& client) {
      if (client.waiting_.empty()) return client.unlink();
      Permit& next = client.waiting_.front();
      if (!next.try_take()) return;
      admitted = true;
      next.unlink();
      next.on_admitted();
    });
  }
}

bool ConnectionShare::Permit::acquire() {
  if (pool_ != nullptr || request_.may_share_connection()) return true;
  if (client_.waiting_.empty() && try_take()) return true;
  client_.waiting_.push_back(*this);
  if (!client_.is_linked()) client_.share_.waiting_.push_back(client_);
  return false;
}

bool ConnectionShare::Permit::try_take() {
  if (request_.may_share_connection()) return true;  // its token was proven while it waited
  ConnectionShare& share = client_.share_;
  if (share.waits_for_proof(client_, request_) || !share.has_room(client_, request_)) return false;
  if (is_unproven_watch(request_)) client_.proof_due_ = share.loop_.now() + kMaxWaitForProof;
  ++client_.held_;
  ++client_.unanswered_;
  charge_payer();
  return true;
}

void ConnectionShare::Permit::charge_payer() {
  if (pool_ != nullptr) pool_->add(payer_, -1);
  const request::Caller& caller = *request_.caller;
  const bool proven = caller.is_authenticated();
  pool_ = proven ? &client_.share_.proven_ : &client_.share_.unproven_;
  payer_ = proven ? caller.id() : address_of(caller);
  pool_->add(payer_, 1);
}

void ConnectionShare::Permit::note_answered() {
  if (pool_ == nullptr || std::exchange(answered_, true)) return;
  --client_.unanswered_;
  client_.proof_due_ = kLongAgo;
  charge_payer();
  client_.share_.note_room();
}

void ConnectionShare::Permit::release() {
  if (pool_ == nullptr && !is_linked()) return;
  unlink();
  client_.share_.note_room();
  if (pool_ == nullptr) return;
  if (!answered_) --client_.unanswered_;
  --client_.held_;
  std::exchange(pool_, nullptr)->add(payer_, -1);
}

}  // namespace kubefront::policy
