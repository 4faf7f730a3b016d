#include "proxy/exchange/exchange.h"

#include <fmt/format.h>

#include "proxy/base/log.h"
#include "proxy/exchange/reply.h"
#include "proxy/kube/replies.h"

namespace kubefront::exchange {
namespace {

using observe::RetryReason;
using upstream::Credential;

constexpr size_t kMaxHeldBytes = 64 * size_t{1024};
// Something may stream although its path does not say so.
constexpr Duration kMaxHold = 2s;
constexpr double kRetryBurstSeconds = 4;

Duration check_period(const config::Timeouts& timeouts) {
  return std::min<Duration>({1s, timeouts.request_body / 2, timeouts.response / 2});
}

}  // namespace

Exchange::Exchange(const Request& request)
    : context_(request.context),
      caller_(request.caller),
      client_(&request.client),
      request_(std::move(request.head)),
      body_(context_, request.end),
      attempt_(*this),
      timer_(context_.loop, Callback::to<&Exchange::on_timer>(this)),
      started_(context_.loop.now()),
      last_progress_(started_),
      kind_(request.kind),
      credential_(caller_.credential()) {
  request_.remove_if([&](const http::Field& field) {
    // Beside a valid certificate the apiserver ignores a token, so it need not travel.
    if (field.known == http::Name::kAuthorization) return credential_ == Credential::kFrontProxy;
    return context_.reserved_headers.contains(field.name);
  });
  if (credential_ == Credential::kNone) token_ = caller_.token_of(request_);
  if (!context_.config.log.access.empty()) access_ = std::make_unique<AccessRecord>();
}

void Exchange::start() {
  context_.stats.users.count(user());
  if (!kind_.long_running) {
    timer_.start(check_period(context_.config.timeouts));
    client_->allow_bulk();
  }
  caller_.add_head_bytes(large_head_bytes());
  upstream::is_shared(lane().kind) ? on_admitted() : caller_.turnstile().enter(*this);
}

void Exchange::on_admitted() {
  if (!dispatch(wish())) give_up();
}

ptrdiff_t Exchange::large_head_bytes() const {
  return request_.bytes() > kLargeHeadBytes ? static_cast<ptrdiff_t>(request_.bytes()) : 0;
}

upstream::Wish Exchange::wish() const {
  return {.work = work(), .tried = tried_, .preferred = caller_.pinned_slot()};
}

upstream::Work Exchange::work() const {
  if (request_.upgrade) return upstream::Work::kTunnel;
  return kind_.long_running && !kind_.proxied ? upstream::Work::kWatch : upstream::Work::kRequest;
}

upstream::LaneId Exchange::lane() {
  using Kind = upstream::LaneId::Kind;
  if (request_.upgrade) return {credential_, Kind::kDedicated};
  const bool known = credential_ == Credential::kFrontProxy
                         ? !caller_.is_anonymous_user()
                         : token_ != 0 && context_.token_proofs.is_proven(token_);
  if (kind_.long_running) return {credential_, known ? Kind::kSharedLong : Kind::kSerialLong};
  return {credential_, known ? Kind::kShared : Kind::kSerial};
}

bool Exchange::dispatch(const upstream::Wish& wish) {
  upstream::Pool* pool = context_.balancer.pick(wish);
  if (pool == nullptr) return false;
  if (!head_forwarded_) caller_.note_backend(*pool, kind_.cached_write);
  last_progress_ = context_.loop.now();
  attempt_.begin(*pool, lane(), wish.work);
  return true;
}

void Exchange::on_stream(http::Stream& upstream) {
  if (!kind_.long_running) upstream.allow_bulk();
  send_request(upstream, request_);
}

void Exchange::send_request(http::Stream& upstream, const http::Head& head) {
  upstream.send_head(head, &caller_.added_fields(credential_), body_.absent());
  body_.replay(upstream);
}

void Exchange::on_data(std::string_view bytes) {
  last_progress_ = context_.loop.now();
  body_.append(bytes, attempt_.stream());
}

void Exchange::on_end() {
  last_progress_ = context_.loop.now();
  body_.end(attempt_.stream());
}

void Exchange::on_request_drained() {
  if (const size_t credit = body_.take_credit(*attempt_.stream()); credit > 0) {
    last_progress_ = context_.loop.now();
    client_->grant(credit);
  }
}

void Exchange::on_drained() {
  attempt_.grant_all_but(client_->queued());
}

void Exchange::on_failure(http::Failure /*failure*/) {
  finish();
}

// A response that ends by itself is worth sending to whoever may still listen.
void Exchange::on_half_close() {
  if (kind_.long_running) abort();
}

void Exchange::learn_from(const http::Head& head) {
  if (head.status == 401) {
    if (token_ != 0) context_.token_proofs.forget(token_);
    caller_.note_unauthorized(credential_);
  } else if (token_ != 0 && head.status / 100 == 2) {
    context_.token_proofs.prove(token_);
  }
  if (!kind_.long_running) {
    attempt_.pool()->reputation().note_response(context_.loop.now() - last_progress_,
                                                head.status == 429);
  }
  if (kind_.cached_write) caller_.note_backend(*attempt_.pool(), true);
}

void Exchange::on_response_head(http::Head& head, bool end) {
  learn_from(head);
  last_progress_ = context_.loop.now();
  if (end || may_be_shutdown_reply(head) || (is_replayable() && !kind_.long_running)) {
    held_ = std::make_unique<Held>();
    held_->head = std::move(head);
    held_->since = last_progress_;
  } else {
    forward_head(head, false);
  }
}

// A pod behind a proxy path could say the same words after it has acted.
bool Exchange::may_be_shutdown_reply(const http::Head& head) const {
  return (head.status == 503 || head.status == 429) && !kind_.proxied &&
         !head.get(http::Name::kRetryAfter).empty();
}

void Exchange::on_response_data(std::string_view bytes) {
  last_progress_ = context_.loop.now();
  if (held_) {
    held_->body.append(bytes);
    if (held_->body.size() >= kMaxHeldBytes) release_held(false);
  } else {
    client_->send_data(bytes);
  }
  attempt_.grant_all_but(client_->queued());
}

void Exchange::on_response_end() {
  if (!held_) return end_response();
  if (may_be_shutdown_reply(held_->head)) {
    std::string body;
    held_->body.for_each_piece([&](std::string_view piece) { body.append(piece); });
    if (kube::is_shutdown_reply(held_->head.status, held_->head.get(http::Name::kRetryAfter),
                                body)) {
      attempt_.pool()->note_trouble();
      return retry(RetryReason::kShutdownReply);
    }
  }
  const bool has_body = !held_->body.empty();
  release_held(!has_body);
  has_body ? end_response() : finish();
}

void Exchange::release_held(bool end) {
  forward_head(held_->head, end);
  if (!end) client_->send_data(held_->body);
  held_.reset();
}

void Exchange::forward_head(const http::Head& head, bool end) {
  head_forwarded_ = true;
  caller_.turnstile().leave(*this);
  body_.forget();
  count_response(head.status, attempt_.pool()->stats());
  if (access_) {
    access_->backend = attempt_.pool()->standing().backend->label();
    access_->audit_id = head.get(http::Name::kAuditId);
  }
  client_->send_head(head, nullptr, end);
}

void Exchange::on_attempt_failed(http::Failure failure) {
  if (head_forwarded_) return abort();
  saw_bad_response_ = saw_bad_response_ || held_ || failure == http::Failure::kMalformed;
  retry(failure == http::Failure::kNotSent   ? RetryReason::kNotSent
        : failure == http::Failure::kRefused ? RetryReason::kRefused
                                             : RetryReason::kConnectionLost);
}

// A frozen backend may thaw, so a write that it has been sent stays with it.
void Exchange::on_eviction(observe::MoveReason reason) {
  if (head_forwarded_ || context_.stopping || attempt_.pool()->standing().usable) return;
  if (attempt_.is_waiting()) {
    retry(RetryReason::kNotSent);
  } else if (reason == observe::MoveReason::kFrozen && is_replayable()) {
    retry(RetryReason::kFrozen);
  }
}

bool Exchange::is_replayable() const {
  return kind_.safe_read && body_.absent() && !request_.upgrade;
}

void Exchange::retry(RetryReason reason) {
  held_.reset();
  if (!was_not_processed(reason)) {
    if (!is_replayable()) return reply(kFateUnknown);
    if (!within_retry_budget()) return give_up();
  }
  if (!body_.can_replay()) return give_up();

  // A connection that closed under the request says nothing against its backend.
  const bool blameless = (reason == RetryReason::kRefused && attempt_.met_goaway()) ||
                         (reason == RetryReason::kNotSent && !attempt_.could_not_connect());
  const bool may_return = blameless && second_chances_ > 0;
  const uint64_t last = attempt_.pool()->bit();
  tried_ |= last;
  if ((may_return && caller_.pinned_slot()) || !dispatch(wish())) {
    if (!may_return) return give_up();
    --second_chances_;
    tried_ &= ~last;
    if (!dispatch(wish())) return give_up();
  }
  context_.stats.retries.add(reason);
}

bool Exchange::within_retry_budget() {
  const auto rate =
      static_cast<double>(context_.share_of(context_.config.limits.retries_per_second));
  if (rate > 0 && context_.retries.take(context_.loop.now(), rate, rate * kRetryBurstSeconds)) {
    return true;
  }
  context_.stats.refusals.add(observe::Limit::kRetriesPerSecond);
  return false;
}

// Only for a request that is safe to send again.
void Exchange::give_up() {
  reply(kind_.verb == kube::Verb::kWatch ? kUnavailableForWatch
        : saw_bad_response_              ? kBadResponse
                                         : kUnavailable);
}

void Exchange::on_timer() {
  const config::Timeouts& timeouts = context_.config.timeouts;
  const TimePoint now = context_.loop.now();
  if (held_ && now - held_->since >= kMaxHold) release_held(false);
  if (client_->queued() > 0) last_progress_ = now;  // it is the client that is slow

  if (body_.awaits_client() && now - last_progress_ >= timeouts.request_body) {
    context_.stats.refusals.add(observe::Limit::kRequestBodyTimeout);
    reply({408, "the request's body stopped arriving (timeouts.request_body)", false});
  } else if (!body_.awaits_client() && now - last_progress_ >= timeouts.response) {
    reply(kTimedOut);
  } else {
    timer_.start(check_period(timeouts));
  }
}

void Exchange::reply(const Verdict& verdict) {
  if (head_forwarded_) return abort();
  count_response(verdict.status, context_.stats.local);
  send_status(*client_, verdict, request_.method() == "HEAD");
  finish();
}

void Exchange::count_response(int status, observe::BackendStats& stats) {
  stats.count_response(
      kind_.verb, status,
      std::chrono::duration_cast<std::chrono::microseconds>(context_.loop.now() - started_));
  if (access_) access_->status = status;
}

void Exchange::end_response() {
  client_->send_end();
  finish();
}

void Exchange::abort() {
  http::Stream* client = client_;
  finish();
  client->reset();
}

void Exchange::finish() {
  client_ = nullptr;
  caller_.turnstile().leave(*this);
  caller_.add_head_bytes(-large_head_bytes());
  attempt_.cancel();
  timer_.stop();
  held_.reset();
  if (access_) write_access_log();
}

std::string_view Exchange::user() const {
  if (credential_ == Credential::kFrontProxy) return caller_.user();
  if (token_ != 0 || !request_.get(http::Name::kAuthorization).empty()) return "(token)";
  return credential_ == Credential::kNone ? "(anonymous)" : "(invalid certificate)";
}

void Exchange::write_access_log() {
  const std::chrono::duration<double, std::milli> duration = context_.loop.now() - started_;
  log::access({{"client", caller_.ip()},
               {"user", user()},
               {"method", request_.method()},
               {"verb", kube::to_string(kind_.verb)},
               {"resource", kube::describe_resource(request_.target())},
               {"status", std::to_string(access_->status)},
               {"backend", access_->backend},
               {"duration_ms", fmt::format("{:.1f}", duration.count())},
               {"audit_id", access_->audit_id}});
}

}  // namespace kubefront::exchange
