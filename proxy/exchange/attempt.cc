#include "proxy/exchange/attempt.h"

namespace kubefront::exchange {

Attempt::Attempt(Attempt& answered, Listener& listener) : Attempt(answered.route_, listener) {
  take_over(answered);
}

void Attempt::take_over(Attempt& answered) {
  cancel();
  stream_ = std::exchange(answered.stream_, nullptr);
  began_at_ = answered.began_at_;
  ungranted_ = std::exchange(answered.ungranted_, 0);
  pool_ = answered.pool_;
  met_goaway_ = could_not_connect_ = false;
  attach(*answered.host(), route_.work());
  answered.cancel();
  stream_->set_handler(*this);
}

void Attempt::begin(upstream::Host& host) {
  cancel();
  began_at_ = route_.cluster().loop().now();
  ungranted_ = 0;
  met_goaway_ = could_not_connect_ = false;
  attach(host, route_.work());
  pool_ = route_.pool();
  host.serve(pool_, *this);
}

void Attempt::send_head(std::string_view target) {
  request::RequestInfo& request = route_.request();
  const http::Head& identity = request.caller->replace_identity_fields(request.head);
  if (target.empty()) return stream_->send_head(request.head, &identity, !request.has_body);
  http::Head head = request.head;
  head.set_target(target);
  stream_->send_head(head, &identity, !request.has_body);
}

void Attempt::cancel() {
  upstream::PendingRequest::unlink();
  detach();
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->reset();
}

void Attempt::grant_all_but(size_t queued) {
  if (stream_ == nullptr || ungranted_ <= queued) return;
  stream_->grant(ungranted_ - queued);
  ungranted_ = static_cast<uint32_t>(queued);
}

void Attempt::on_connection(upstream::UpstreamConnection& connection) {
  stream_ = &connection.open_stream(*this);
  listener_.on_stream();
}

void Attempt::on_unreachable() {
  could_not_connect_ = true;
  listener_.on_attempt_failed(http::Failure::kNotSent);
}

void Attempt::on_head(http::Head& head, bool end) {
  // The apiserver answers `OPTIONS *` and CORS preflights before it looks at any credential.
  request::RequestInfo& request = route_.request();
  if (head.status == 401 || request.head.method() != "OPTIONS") request.caller->note_response(head);
  listener_.on_response_head(head, end);
}

void Attempt::on_data(std::string_view bytes) {
  ungranted_ += static_cast<uint32_t>(bytes.size());
  listener_.on_response_data(bytes);
}

void Attempt::on_end() {
  met_goaway_ = std::exchange(stream_, nullptr)->peer_is_leaving();
  listener_.on_response_end();
}

void Attempt::on_failure(http::Failure failure) {
  met_goaway_ = std::exchange(stream_, nullptr)->peer_is_leaving();
  listener_.on_attempt_failed(failure);
}

}  // namespace kubefront::exchange
