#include "proxy/server/terminated_session.h"

#include "proxy/base/log.h"

namespace kubefront::server {
namespace {

using config::Limit;
using http::Violation;

constexpr Duration kTimeToLeave = 5s;

request::LocalReply reply_to(Violation violation, std::string_view detail) {
  switch (violation) {
    case Violation::kHeaderBytes:
      return {431, "the request's headers are too large (limits.header_bytes)",
              Limit::kHeaderBytes};
    case Violation::kUrlBytes:
      return {414, "the request's URL is too long (limits.url_bytes)", Limit::kUrlBytes};
    case Violation::kHeadTimeout:
      return {408, "the request's head took too long to arrive (timeouts.request_head)",
              Limit::kRequestHeadTimeout};
    case Violation::kUnreadTimeout:
      return {408, "a response went unread for too long (timeouts.client_idle)",
              Limit::kUnreadTimeout};
    case Violation::kStreams:
      return {429, "too many streams (limits.streams_per_connection)",
              Limit::kStreamsPerConnection};
    case Violation::kResets:
      return {429, "too many stream resets (limits.resets_per_second)", Limit::kResetsPerSecond};
    case Violation::kControlFrames:
      return {429, "too many control frames (limits.control_frames_per_second)",
              Limit::kControlFramesPerSecond};
    case Violation::kContinuationFrames:
      return {431, "too many CONTINUATION frames (limits.continuation_frames)",
              Limit::kContinuationFrames};
    case Violation::kMalformed: break;
  }
  return {400, std::string(detail.empty() ? "it is not valid HTTP/2" : detail), Limit::kMalformed};
}

}  // namespace

TerminatedSession::TerminatedSession(Session::Owner& worker, const http::ServerLimits& limits,
                                     std::unique_ptr<net::Transport> transport, PermitPtr permit)
    : Session(worker, std::move(permit)),
      transport_(std::move(transport)),
      client_(worker.pipeline().make_client([this] { return transport_->tls()->presented_chain(); },
                                            ip(), transport_->memory(),
                                            Callback::to<&TerminatedSession::drain>(this))),
      connection_(http::make_server(worker.loop(), *transport_, limits, *this)) {
  transport_->memory().forget_flow();  // the end of the handshake is no download
}

Session::Usage TerminatedSession::usage() {
  constexpr size_t kStreamsPerBackendConnection = 100;
  const size_t streams = connection_->open_streams();
  return {.payer = client_.credentials.payer(),
          .bytes = transport_->memory().held(),
          .moving_bytes = transport_->memory().is_flowing() ? transport_->memory().held() : 0,
          .descriptors = 1 + client_.quota.own_connections + streams / kStreamsPerBackendConnection,
          .new_until = started_at_ + (streams > 0 ? 3 : 1) * kTimeForAStep};
}

void TerminatedSession::check_deadlines() {
  transport_->memory().decay();
  // Directly, the restart that made the apiservers stricter would have cut such a connection.
  const route::Keyring& keyring = worker_.pipeline().keyring();
  if (!keyring.policy.covers(transport_->tls()->negotiated())) {
    if (worker_.loop().now() - keyring.policy_since > kTimeToLeave) return close();
    drain();
  }
  connection_->check_deadlines();
}

std::unique_ptr<http::StreamHandler> TerminatedSession::on_request(http::Stream& stream,
                                                                   http::Head&& head, bool end) {
  return worker_.pipeline().open(client_, stream, std::move(head), end);
}

void TerminatedSession::on_violation(Violation violation, std::string_view detail,
                                     http::Stream* answer_on) {
  const request::LocalReply reply = reply_to(violation, detail);
  count_refusal(*reply.limit);
  log::warning("refused a client's input", {{"client", ip()}, {"cause", reply.message}});
  if (answer_on != nullptr) worker_.pipeline().refuse(*answer_on, reply);
}

}  // namespace kubefront::server
