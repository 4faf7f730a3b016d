#include "proxy/exchange/request_body.h"

namespace kubefront::exchange {

void RequestBody::append(std::string_view bytes, http::Stream* upstream) {
  uncredited_ += static_cast<uint32_t>(bytes.size());
  if (!forgotten_) {
    kept_.append(bytes);
    context_.replay_bytes += bytes.size();
  }
  // Until there is a stream, the copy is the only one; the client's window bounds it.
  if (upstream == nullptr) return;
  upstream->send_data(bytes);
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
  enforce_limits();
}

void RequestBody::enforce_limits() {
  if (kept_.empty()) return;
  const config::Limits& limits = context_.config.limits;
  if (kept_.size() > limits.replay_body_bytes) {
    context_.stats.refusals.add(observe::Limit::kReplayBodyBytes);
    forget();
  } else if (context_.replay_bytes > context_.share_of(limits.replay_total_bytes)) {
    context_.stats.refusals.add(observe::Limit::kReplayTotalBytes);
    forget();
  }
}

size_t RequestBody::take_credit(const http::Stream& upstream) {
  const auto queued = static_cast<uint32_t>(std::min<size_t>(uncredited_, upstream.queued()));
  return std::exchange(uncredited_, queued) - queued;
}

void RequestBody::forget() {
  forgotten_ = true;
  context_.replay_bytes -= kept_.size();
  kept_.clear();
}

}  // namespace kubefront::exchange
