#include "proxy/server/terminated_session.h"

#include "proxy/base/log.h"
#include "proxy/exchange/open.h"
#include "proxy/exchange/reply.h"

namespace kubefront::server {
namespace {

using http::Violation;
using observe::Limit;

struct Consequence {
  Limit counter;
  int status;
  std::string_view message;
};

Consequence consequence_of(Violation violation, std::string_view detail) {
  switch (violation) {
    case Violation::kHeaderBytes:
      return {Limit::kHeaderBytes, 431,
              "the request's headers are too large (limits.header_bytes)"};
    case Violation::kUrlBytes:
      return {Limit::kUrlBytes, 414, "the request's URL is too long (limits.url_bytes)"};
    case Violation::kHeadTimeout:
      return {Limit::kRequestHeadTimeout, 408,
              "the request's head took too long to arrive (timeouts.request_head)"};
    case Violation::kStreams:
      return {Limit::kStreamsPerConnection, 429,
              "too many streams (limits.streams_per_connection)"};
    case Violation::kResets:
      return {Limit::kResetsPerSecond, 429, "too many stream resets (limits.resets_per_second)"};
    case Violation::kControlFrames:
      return {Limit::kControlFramesPerSecond, 429,
              "too many control frames (limits.control_frames_per_second)"};
    case Violation::kContinuationFrames:
      return {Limit::kContinuationFrames, 431,
              "too many CONTINUATION frames (limits.continuation_frames)"};
    case Violation::kMalformed: break;
  }
  return {Limit::kMalformed, 400, detail.empty() ? "it is not valid HTTP/2" : detail};
}

}  // namespace

TerminatedSession::TerminatedSession(Host& host, const http::ServerLimits& limits,
                                     std::unique_ptr<net::Transport> transport, TicketPtr ticket)
    : host_(host),
      ticket_(std::move(ticket)),
      transport_(std::move(transport)),
      caller_(host.context(), *transport_->tls(), ticket_->ip(),
              Callback::to<&TerminatedSession::drain>(this)),
      connection_(http::serve(host.context().loop, *transport_, limits, *this)) {}

std::unique_ptr<http::StreamHandler> TerminatedSession::on_request(http::Stream& stream,
                                                                   http::Head&& head, bool end) {
  return exchange::open(host_.context(), caller_, stream, std::move(head), end);
}

void TerminatedSession::on_violation(Violation violation, std::string_view detail,
                                     http::Stream* answer_on) {
  const Consequence consequence = consequence_of(violation, detail);
  observe::Stats& stats = host_.context().stats;
  stats.refusals.add(consequence.counter);
  log::warning("refused a client's input",
               {{"client", ticket_->ip()}, {"cause", consequence.message}});
  if (answer_on == nullptr) return;
  stats.local.count_response(kube::Verb::kOther, consequence.status, {});
  exchange::send_status(*answer_on, {consequence.status, consequence.message, false});
}

}  // namespace kubefront::server
