#include "proxy/exchange/request_body.h"

namespace kubefront::exchange {

void RequestBody::append(std::string_view bytes, http::Stream* upstream) {
  ungranted_ += static_cast<uint32_t>(bytes.size());
  if (!forgotten_) kept_.append(bytes);
  // Until there is a stream, the copy is the only one; the client's window bounds it.
  if (upstream == nullptr) return;
  upstream->send_data(bytes);
  in_flight_.set(ungranted_);
  enforce_limits();
}

void RequestBody::end(http::Stream* upstream) {
  ended_ = true;
  if (upstream != nullptr) upstream->send_end();
}

void RequestBody::replay(http::Stream& upstream) {
  if (absent_) return;
  kept_.for_each_piece([&](std::string_view piece) { upstream.send_data(piece); });
  if (ended_) upstream.send_end();
  in_flight_.set(ungranted_);
  enforce_limits();
}

void RequestBody::enforce_limits() {
  if (kept_.size() == budgeted_) return;
  const config::Limits& limits = route_.cluster().config().limits;
  if (budgeted_ == 0) payer_ = route_.request().caller->payer();
  // What we choose to hold must never be what gets a client shed.
  const size_t total = std::min(limits.replay_total_bytes, limits.buffered_bytes / 2);
  const bool fits =
      budget_.resize_copy(payer_, std::exchange(budgeted_, kept_.size()), kept_.size(), total);
  const bool is_too_large = kept_.size() > limits.replay_body_bytes;
  if (fits && !is_too_large) return;
  route_.cluster().counts().add(config::kRefusals, is_too_large ? config::Limit::kReplayBodyBytes
                                                                : config::Limit::kReplayTotalBytes);
  forget();
}

size_t RequestBody::take_sent_bytes(const http::Stream& upstream) {
  const auto queued = static_cast<uint32_t>(std::min<size_t>(ungranted_, upstream.queued()));
  in_flight_.set(queued);
  return std::exchange(ungranted_, queued) - queued;
}

void RequestBody::forget() {
  forgotten_ = true;
  if (budgeted_ > 0) budget_.resize_copy(payer_, std::exchange(budgeted_, 0), 0, 0);
  kept_.clear();
}

}  // namespace kubefront::exchange
