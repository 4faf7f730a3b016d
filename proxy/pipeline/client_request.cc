#include "proxy/pipeline/client_request.h"

#include "proxy/exchange/upgraded_stream.h"
#include "proxy/watch/client_watch.h"
#include "proxy/watch/websocket_watch.h"

namespace kubefront::pipeline {

using OpenHook = ListHook<ClientRequest>;
using request::LocalReply;

ClientRequest::ClientRequest(Pipeline& pipeline, Client& client, http::Stream& stream,
                             http::Head&& head, bool end)
    : pipeline_(pipeline),
      client_(client),
      stream_(stream),
      request_(std::move(head), end, loop().now()),
      admission_(client.quota, request_, Callback::to<&ClientRequest::admit>(this)),
      route_(pipeline.cluster_, client.affinity, request_),
      record_(request_, pipeline.traffic_,
              pipeline.cluster_.config().log.access.empty() ? nullptr : &pipeline.access_log_) {
  Downstream& downstream = *this;
  producer_ =
      std::make_unique<exchange::Exchange>(route_, pipeline.shared_.retry_budget, downstream);
}

void ClientRequest::start() {
  identify();
  admit();
}

void ClientRequest::identify() {
  const request::Caller& caller = request_.caller.emplace(client_.credentials, request_.head);
  if (caller.presented() != nullptr) pipeline_.note_certificate(client_, caller);
  pipeline_.open_.add(*this);
  record_.note_start();
  if (!pipeline_.cluster_.config().state_dir.empty()) pipeline_.recent_requests_.note(request_);
}

void ClientRequest::admit() {
  const admit::Verdict verdict = admission_.admit();
  if (const auto* refusal = std::get_if<LocalReply>(&verdict)) return reply(*refusal);
  if (std::holds_alternative<admit::Suspend>(verdict)) return;
  record_wait();
  route();
}

void ClientRequest::route() {
  upstream::Host* host = route_.pick(0);
  if (host == nullptr) return reply(exchange::unavailable(route_));
  std::string target;
  if (request_.is_watch())
    target = watch::ResumableWatch::prepare(request_, route_.cluster().config());
  static_cast<exchange::Exchange&>(*producer_).start(*host, std::move(target));
}

void ClientRequest::record_wait() {
  if (const std::unique_ptr<admit::Wait> wait = admission_.take_wait()) {
    record_.note_wait(wait->causes(), loop().now() - request_.received_at);
  }
}

// After a clean end an informer watches again, and then learns why.
void ClientRequest::reconsider() {
  if (const std::optional<LocalReply> refusal = admission_.reconsider()) {
    is_watching_ ? end() : reply(*refusal);
  }
}

bool ClientRequest::follow_token() {
  const bool had_turn = pipeline_.policies_.reviewer.try_to_name(request_);
  const request::Principal& token = *request_.caller->principal();
  if (token.asked_at != judged_at_ || token.naming != judged_naming_) {
    judged_at_ = token.asked_at;
    judged_naming_ = token.naming;
    reconsider();
  }
  return had_turn;
}

// It may have begun, or been resumed, after the apiservers dropped that CA and before we noticed.
void ClientRequest::end_if_distrusted() {
  if (!request_.is_long_running() || !request_.caller->has_lost_its_ca()) return;
  is_watching_ ? end() : reply({401, "the CA of this client certificate is no longer trusted"});
}

void ClientRequest::on_data(std::string_view bytes) {
  count_bytes(bytes.size(), 0);
  producer_->on_data(bytes);
}

// A response that ends by itself is worth sending to whoever may still listen.
void ClientRequest::on_half_close() {
  if (request_.is_long_running()) abort();
}

void ClientRequest::note_sent_to(const upstream::Host& host) {
  record_.note_sent_to(host.label(), loop().now());
}

void ClientRequest::count_bytes(size_t from_client, size_t to_client) {
  record_.count_bytes(from_client, to_client, loop().now());
  admission_.note_bytes(to_client);
}

void ClientRequest::send_head(const http::Head& head, bool end, exchange::Attempt& source) {
  if (const std::optional<LocalReply> refusal = admission_.note_head(head)) return reply(*refusal);
  head_sent_ = true;
  source.host()->count_response(request_.kind.verb, head.status, age());
  record_.note_status(head.status, loop().now());
  stream_.send_head(head, nullptr, end);
  if (!admit::Reviewer::is_settled(*request_.caller->principal())) {
    pipeline_.policies_.reviewer.try_to_name(request_);
  }

  Downstream& downstream = *this;
  if (end) {
    admission_.note_list_complete();
    finish();
  } else if (head.status == 101 && request_.kind.verb == kube::Verb::kWatch) {
    hand_over(std::make_unique<watch::WebSocketWatch>(source, downstream)).start();
  } else if (head.status == 101) {
    hand_over(std::make_unique<exchange::UpgradedStream>(source, downstream)).start();
  } else if (request_.is_watch() && head.status == 200 && !head.content_length) {
    is_watching_ = true;
    admission_.note_watching();
    hand_over(std::make_unique<watch::ClientWatch>(source, head, downstream, pipeline_.caches_,
                                                   pipeline_.sharing_));
  }
}

template <class Producer>
Producer& ClientRequest::hand_over(std::unique_ptr<Producer> next) {
  Producer& producer = *next;
  producer_->on_failure(http::Failure::kLost);
  loop().dispose(std::exchange(producer_, std::move(next)));
  return producer;
}

void ClientRequest::reply(const LocalReply& reply) {
  if (reply.limit) pipeline_.counts().add(config::kRefusals, *reply.limit);
  log::debug("failed a request", {{"client", request_.caller->ip()},
                                  {"verb", to_string(request_.kind.verb)},
                                  {"cause", reply.message}});
  if (head_sent_) return abort();
  pipeline_.stats_.local.count_response(request_.kind.verb, reply.status, age());
  record_.note_status(reply.status, loop().now());
  request::send_reply(stream_, reply, &request_.head);
  finish();
}

void ClientRequest::end() {
  stream_.send_end();
  if (!request_.is_watch()) admission_.note_list_complete();
  finish();
}

void ClientRequest::abort() {
  finish();
  stream_.reset();
}

// Lets go of everything. Nothing calls the request after this.
void ClientRequest::finish() {
  producer_->on_failure(http::Failure::kLost);
  admission_.release();
  record_wait();
  OpenHook::unlink();
  record_.note_end(loop().now());
}

std::chrono::microseconds ClientRequest::age() const {
  return std::chrono::duration_cast<std::chrono::microseconds>(loop().now() - request_.received_at);
}

}  // namespace kubefront::pipeline
