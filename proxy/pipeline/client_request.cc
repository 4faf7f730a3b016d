#include "proxy/pipeline/client_request.h"

#include "proxy/exchange/upgraded_stream.h"
#include "proxy/watch/client_watch.h"

namespace kubefront::pipeline {

using request::LocalReply;
using request::Verdict;

ClientRequest::ClientRequest(Pipeline& pipeline, Client& client, http::Stream& stream,
                             http::Head&& head, bool end)
    : Admission(client.quota, request_),
      pipeline_(pipeline),
      client_(client),
      stream_(stream),
      request_(std::move(head), end, loop().now()),
      route_(pipeline.cluster_, client.affinity, request_) {
  Downstream& downstream = *this;
  producer_ = std::make_unique<exchange::Exchange>(route_, pipeline.retry_budget_, downstream);
  if (!pipeline.cluster_.config().log.access.empty())
    access_ = std::make_unique<observe::AccessRecord>();
}

void ClientRequest::run_stages() {
  constexpr std::array kStages{&ClientRequest::identify, &ClientRequest::admit,
                               &ClientRequest::route};
  while (next_stage_ < kStages.size()) {
    const Verdict verdict = (this->*kStages[next_stage_++])();
    if (const auto* answer = std::get_if<LocalReply>(&verdict)) return reply(*answer);
    if (std::holds_alternative<request::Suspend>(verdict)) return;
  }
}

Verdict ClientRequest::identify() {
  request_.caller.emplace(client_.credentials, request_.head);
  pipeline_.stats_.users.count(request_.caller->name());
  return request::Pass{};
}

// The last stage, so to pass the request on is to start the exchange.
Verdict ClientRequest::route() {
  upstream::Host* host = route_.pick(0);
  if (host == nullptr) return exchange::unavailable(request_);
  std::string target;
  if (request_.is_watch())
    target = watch::ResumableWatch::prepare(request_, route_.cluster().config());
  static_cast<exchange::Exchange&>(*producer_).start(*host, std::move(target));
  return request::Pass{};
}

// A response that ends by itself is worth sending to whoever may still listen.
void ClientRequest::on_half_close() {
  if (request_.is_long_running()) abort();
}

void ClientRequest::send_head(const http::Head& head, bool end, exchange::Attempt& source) {
  head_sent_ = true;
  note_answered();
  upstream::Host& host = *source.host();
  host.count_response(request_.kind.verb, head.status, age());
  if (access_) *access_ = {head.status, host.label(), std::string(head.get(http::Name::kAuditId))};
  stream_.send_head(head, nullptr, end);

  Downstream& downstream = *this;
  if (end) {
    finish();
  } else if (head.status == 101) {
    hand_over(std::make_unique<exchange::UpgradedStream>(source, downstream)).start();
  } else if (request_.is_watch() && head.status == 200 && !head.content_length) {
    note_watching();
    hand_over(
        std::make_unique<watch::ClientWatch>(source, head, downstream, pipeline_.watch_stats_));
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
  if (reply.limit) pipeline_.refusals().add(*reply.limit);
  log::debug("failed a request", {{"client", request_.caller->ip()},
                                  {"verb", to_string(request_.kind.verb)},
                                  {"cause", reply.message}});
  if (head_sent_) return abort();
  pipeline_.stats_.local.count_response(request_.kind.verb, reply.status, age());
  if (access_) access_->status = reply.status;
  request::send_reply(stream_, reply, request_.head.method() == "HEAD");
  finish();
}

void ClientRequest::end() {
  stream_.send_end();
  finish();
}

void ClientRequest::abort() {
  finish();
  stream_.reset();
}

// Lets go of everything. Nothing calls the request after this.
void ClientRequest::finish() {
  producer_->on_failure(http::Failure::kLost);
  Admission::release();
  if (access_) observe::write_access_log(request_, *access_, loop().now());
}

std::chrono::microseconds ClientRequest::age() const {
  return std::chrono::duration_cast<std::chrono::microseconds>(loop().now() - request_.received_at);
}

}  // namespace kubefront::pipeline
