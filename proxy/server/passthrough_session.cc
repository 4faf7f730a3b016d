#include "proxy/server/passthrough_session.h"

#include <cerrno>

#include "proxy/net/socket.h"

namespace kubefront::server {
namespace {

using observe::MoveReason;

// We cannot see requests, but after this much silence there is seldom one in flight.
constexpr Duration kQuiet = 3s;

}  // namespace

PassthroughSession::PassthroughSession(Host& host, Descriptor client, TicketPtr ticket)
    : host_(host),
      context_(host.context()),
      ticket_(std::move(ticket)),
      client_(std::move(client)) {}

void PassthroughSession::dial_next() {
  dialing_.reset();
  upstream::Pool* next = context_.balancer.pick({.work = upstream::Work::kTunnel, .tried = tried_});
  if (next == nullptr) return close();
  if (tried_ != 0) context_.stats.retries.add(observe::RetryReason::kNotSent);
  tried_ |= next->bit();
  claim(*next, upstream::Work::kTunnel);
  ++next->stats().connections_opened;
  int error = 0;
  backend_ = net::start_connect(next->standing().backend->address(), error);
  if (!backend_) return on_dial_failed(error);
  dialed_at_ = context_.loop.now();
  dialing_.emplace(context_.loop, backend_.get(), net::Readiness::For::kWriting,
                   Callback::to<&PassthroughSession::on_dial_over>(this));
  dialing_->enable(true);
}

void PassthroughSession::on_dial_over() {
  if (const int error = net::connect_result(backend_.get()); error != 0)
    return on_dial_failed(error);
  dialing_.reset();
  net::tune(backend_.get(), context_.config.timeouts.keepalive);
  relay_.emplace(context_.loop, client_.get(), backend_.get(),
                 Callback::to<&PassthroughSession::close>(this));
}

void PassthroughSession::on_dial_failed(int error) {
  pool()->note_dial_failure(error);
  dial_next();
}

void PassthroughSession::check_deadlines() {
  if (dialing_ && context_.loop.now() - dialed_at_ > context_.config.timeouts.connect) {
    return on_dial_failed(ETIMEDOUT);
  }
  if (!context_.stopping && !pool()->standing().evacuate) evicted_since_.reset();
}

void PassthroughSession::on_eviction(MoveReason reason) {
  if (reason == MoveReason::kRefresh || reason == MoveReason::kCredentialsChanged) return;
  if (dialing_ && !pool()->standing().usable) return dial_next();
  if (reason == MoveReason::kFrozen) return;
  if (!evicted_since_) evicted_since_ = context_.loop.now();
  if (!Paced::is_linked() && may_close_now()) {
    context_.pacer.enqueue(*this, exchange::Pacer::Urgency::kLeaving);
  }
}

bool PassthroughSession::may_close_now() const {
  if (!relay_ || !evicted_since_) return false;
  const std::optional<MoveReason> reason = pool()->standing().evacuate;
  if (reason == MoveReason::kConnectionLost || reason == MoveReason::kUnready) return true;
  const TimePoint now = context_.loop.now();
  return (now - relay_->last_transfer() >= kQuiet && !relay_->has_unsent_bytes()) ||
         now - *evicted_since_ >= context_.config.timeouts.shutdown;
}

void PassthroughSession::on_turn() {
  if (may_close_now()) close();
}

void PassthroughSession::close() {
  dialing_.reset();
  if (relay_) relay_->stop();
  Paced::unlink();
  release();
  client_.close();
  backend_.close();
  host_.remove(*this);
}

}  // namespace kubefront::server
