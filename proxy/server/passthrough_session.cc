#include "proxy/server/passthrough_session.h"

#include <cerrno>

#include "proxy/exchange/retry_reason.h"
#include "proxy/net/socket.h"

namespace kubefront::server {
namespace {

using upstream::MoveReason;

// We cannot see requests, but after this much silence there is seldom one in flight.
constexpr Duration kQuiet = 3s;

}  // namespace

PassthroughSession::PassthroughSession(Session::Owner& worker, Descriptor client, PermitPtr permit)
    : Session(worker, std::move(permit)),
      cluster_(worker.pipeline().cluster()),
      client_(std::move(client)) {}

void PassthroughSession::start() {
  if (follow_rules(true)) dial_next();
}

// False if that has closed it.
bool PassthroughSession::follow_rules(bool is_new) {
  const admit::RuleSetPtr& rules = worker_.pipeline().rules();
  rule_ = rules ? rules->decide_connection(ip(), is_new) : nullptr;
  if (!rule_ || !rule_->rule().block) return true;
  ++rule_->counts().refused;
  close();
  return false;
}

void PassthroughSession::measure(const config::Match& match, admit::Impact& impact) const {
  ++impact.open.all;
  if (match.allows_address(ip())) ++impact.open.matched;
}

void PassthroughSession::dial_next() {
  dialing_.reset();
  upstream::Host* next = cluster_.pick({.work = upstream::Work::kTunnel,
                                        .tried = tried_,
                                        .backends = rule_ ? &rule_->rule().backends : nullptr});
  if (next == nullptr) {
    cluster_.counts().add(observe::kConnectionsFailed);
    return close();
  }
  if (tried_ != 0) cluster_.counts().add(exchange::kRetries, exchange::RetryReason::kNotSent);
  tried_ |= next->bit();
  attach(*next, upstream::Work::kTunnel);
  next->count_connection();
  int error = 0;
  backend_ = net::start_connect(next->status().backend->address(), error);
  if (!backend_) return on_dial_failed(error);
  dialed_at_ = cluster_.loop().now();
  dialing_.emplace(cluster_.loop(), backend_.get(), net::Readiness::For::kWriting,
                   Callback::to<&PassthroughSession::on_dial_over>(this));
  dialing_->enable(true);
}

void PassthroughSession::on_dial_over() {
  if (const int error = net::connect_result(backend_.get()); error != 0)
    return on_dial_failed(error);
  dialing_.reset();
  net::tune(backend_.get(), cluster_.config().timeouts.keepalive);
  relay_.emplace(cluster_.loop(), client_.get(), backend_.get(),
                 Callback::to<&PassthroughSession::close>(this));
}

void PassthroughSession::on_dial_failed(int error) {
  host()->note_dial_failure(error);
  dial_next();
}

void PassthroughSession::check_deadlines() {
  if (dialing_ && cluster_.loop().now() - dialed_at_ > cluster_.config().timeouts.connect) {
    return on_dial_failed(ETIMEDOUT);
  }
  if (!cluster_.is_shutting_down() && !host()->status().evacuate) evicted_since_.reset();
}

void PassthroughSession::on_eviction(MoveReason reason) {
  if (reason == MoveReason::kRefresh || reason == MoveReason::kCredentialsChanged) return;
  if (dialing_ && !host()->status().usable) return dial_next();
  if (reason == MoveReason::kFrozen) return;
  if (!evicted_since_) evicted_since_ = cluster_.loop().now();
  if (!Paced::is_linked() && may_close_now()) {
    cluster_.pacer().enqueue(*this, route::Urgency::kLeaving);
  }
}

bool PassthroughSession::may_close_now() const {
  if (!relay_ || !evicted_since_) return false;
  const std::optional<MoveReason> reason = host()->status().evacuate;
  if (reason == MoveReason::kConnectionLost || reason == MoveReason::kUnready) return true;
  const TimePoint now = cluster_.loop().now();
  return (now - relay_->last_transfer() >= kQuiet && !relay_->has_unsent_bytes()) ||
         now - *evicted_since_ >= cluster_.config().timeouts.shutdown;
}

void PassthroughSession::on_turn() {
  if (may_close_now()) close();
}

void PassthroughSession::close() {
  dialing_.reset();
  if (relay_) relay_->stop();
  Paced::unlink();
  reconsider_soon_.unlink();
  detach();
  client_.close();
  backend_.close();
  worker_.remove(*this);
}

}  // namespace kubefront::server
