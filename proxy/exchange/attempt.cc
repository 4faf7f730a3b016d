#include "proxy/exchange/attempt.h"

namespace kubefront::exchange {

void Attempt::begin(upstream::Pool& pool, upstream::LaneId lane, upstream::Work work) {
  cancel();
  ungranted_ = 0;
  met_goaway_ = could_not_connect_ = false;
  claim(pool, work);
  pool.serve(lane, *this);
}

void Attempt::cancel() {
  upstream::Waiter::unlink();
  release();
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->reset();
}

void Attempt::grant_all_but(size_t queued) {
  if (stream_ == nullptr || ungranted_ <= queued) return;
  stream_->grant(ungranted_ - queued);
  ungranted_ = static_cast<uint32_t>(queued);
}

void Attempt::on_link(upstream::Link& link) {
  stream_ = &link.open_stream(*this);
  listener_.on_stream(*stream_);
}

void Attempt::on_unreachable() {
  could_not_connect_ = true;
  listener_.on_attempt_failed(http::Failure::kNotSent);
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
