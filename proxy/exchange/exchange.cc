#include "proxy/exchange/exchange.h"

namespace kubefront::exchange {
namespace {

// As long as the apiserver lets a request wait in its own queues.
constexpr Duration kMaxWaitForConnection = 15s;

Duration check_period(const config::Timeouts& timeouts) {
  return std::min<Duration>({1s, timeouts.request_body / 2, timeouts.response / 2});
}

}  // namespace

Exchange::Exchange(route::Route& route, RetryBudget& budget, Downstream& client)
    : loop_(route.cluster().loop()),
      timeouts_(route.cluster().config().timeouts),
      request_(route.request()),
      client_(client),
      body_(route, budget, client.memory()),
      attempt_(route, *this),
      retry_(budget),
      deadline_check_(loop_, Callback::to<&Exchange::check_deadlines>(this)),
      last_progress_(loop_.now()) {
  if (!request_.is_long_running()) client.stream().mark_finite();
}

void Exchange::start(upstream::Host& host, std::string target) {
  target_ = std::move(target);
  retry_.set_payer(request_.caller->payer());
  note_progress();
  deadline_check_.start(check_period(timeouts_));
  attempt_.begin(host);
}

void Exchange::on_stream() {
  note_progress();
  if (!request_.is_long_running()) attempt_.stream()->mark_finite();
  client_.note_sent_to(*attempt_.host());
  attempt_.send_head(target_);
  body_.replay(*attempt_.stream());
}

void Exchange::on_data(std::string_view bytes) {
  note_progress();
  body_.append(bytes, attempt_.stream());
}

void Exchange::on_end() {
  note_progress();
  body_.end(attempt_.stream());
}

void Exchange::on_request_drained() {
  if (const size_t sent = body_.take_sent_bytes(*attempt_.stream()); sent > 0) {
    note_progress();
    client_.stream().grant(sent);
  }
}

void Exchange::on_failure(http::Failure /*failure*/) {
  attempt_.cancel();
  deadline_check_.stop();
  body_.forget();
  held_.reset();
}

void Exchange::on_response_head(http::Head& head, bool end) {
  attempt_.route().note_response(*attempt_.host(), head.status, loop_.now() - last_progress_);
  note_progress();
  if (!end && !HeldResponse::is_worthwhile(request_, head)) return forward_head(head, false);
  held_.emplace(std::move(head), client_.memory(), last_progress_);
}

void Exchange::on_response_data(std::string_view bytes) {
  note_progress();
  if (held_) {
    held_->body.append(bytes);
    if (held_->body.size() >= HeldResponse::kMaxBytes) release_held();
  } else {
    client_.send_data(bytes);
  }
  on_drained();
}

void Exchange::on_response_end() {
  if (held_ && held_->is_shutdown_reply(request_)) {
    attempt_.host()->note_trouble();
    return retry(RetryReason::kShutdownReply);
  }
  if (const auto cause = held_ ? held_->partial_failure(request_) : std::nullopt;
      cause && body_.can_replay()) {
    if (upstream::Host* other = retry_.seek_second_opinion(*cause, attempt_)) return resend(*other);
  }
  if (held_ && held_->body.empty()) return forward_head(held_->head, true);
  if (held_) release_held();
  client_.end();
}

void Exchange::release_held() {
  forward_head(held_->head, false);
  client_.count_bytes(0, held_->body.size());
  client_.stream().send_data(held_->body);
  held_.reset();
}

void Exchange::forward_head(const http::Head& head, bool end) {
  head_forwarded_ = true;
  retry_.note_final_answer(head.status, attempt_.route());
  body_.forget();
  client_.send_head(head, end, attempt_);
}

void Exchange::on_attempt_failed(http::Failure failure) {
  if (head_forwarded_) return client_.abort();
  if (held_ || failure == http::Failure::kMalformed) retry_.note_bad_response();
  retry(failure == http::Failure::kNotSent   ? RetryReason::kNotSent
        : failure == http::Failure::kRefused ? RetryReason::kRefused
                                             : RetryReason::kConnectionLost);
}

// A frozen backend may thaw, so a write that it has been sent stays with it.
void Exchange::on_eviction(upstream::MoveReason reason) {
  const upstream::BackendStatus& status = attempt_.host()->status();
  if (head_forwarded_ || status.usable || status.is_reserve) return;
  if (attempt_.is_waiting()) {
    retry(RetryReason::kNotSent);
  } else if (reason == upstream::MoveReason::kFrozen && request_.is_replayable()) {
    retry(RetryReason::kFrozen);
  }
}

void Exchange::retry(RetryReason reason) {
  held_.reset();
  log::debug("an attempt failed", {{"backend", attempt_.host()->label()},
                                   {"cause", to_string(reason)},
                                   {"client", request_.caller->ip()},
                                   {"verb", to_string(request_.kind.verb)}});
  const RetryState::Decision decision = retry_.decide(reason, attempt_, body_.can_replay());
  if (const auto* reply = std::get_if<request::LocalReply>(&decision)) return client_.reply(*reply);
  resend(*std::get<upstream::Host*>(decision));
}

void Exchange::resend(upstream::Host& host) {
  held_.reset();
  note_progress();
  deadline_check_.start(check_period(timeouts_));
  attempt_.begin(host);
}

void Exchange::check_deadlines() {
  const TimePoint now = loop_.now();
  if (attempt_.stream() == nullptr) {
    if (now - attempt_.began_at() <
        std::max<Duration>(kMaxWaitForConnection, 2 * timeouts_.connect)) {
      return deadline_check_.start(check_period(timeouts_));
    }
    if (retry_.write_may_have_run()) return client_.reply(unknown_fate());
    return client_.reply({429, "no connection to an apiserver came free for this client",
                          config::Limit::kBackendConnections, true});
  }
  if (request_.is_long_running()) return;
  if (held_ && now - held_->since >= HeldResponse::kMaxTime) release_held();
  if (client_.stream().queued() > 0) note_progress();  // it is the client that is slow

  if (body_.awaits_client() && now - last_progress_ >= timeouts_.request_body) {
    client_.reply({408, "the request's body stopped arriving (timeouts.request_body)",
                   config::Limit::kRequestBodyTimeout});
  } else if (!body_.awaits_client() && now - last_progress_ >= timeouts_.response) {
    client_.reply({504, "the apiserver did not answer in time"});
  } else {
    deadline_check_.start(check_period(timeouts_));
  }
}

}  // namespace kubefront::exchange
