#include "proxy/exchange/request_body.h"

namespace kubefront::exchange {

void RequestBody::append(std::string_view bytes, http::Stream* upstream) {
  ungranted_ += static_cast<uint32_t>(bytes.size());
  if (!forgotten_) {
    kept_.append(bytes);
    budget_.add_copy(bytes.size());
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
  if (!kept_.empty() && !budget_.allows_copy_of(kept_.size())) forget();
}

size_t RequestBody::take_sent_bytes(const http::Stream& upstream) {
  const auto queued = static_cast<uint32_t>(std::min<size_t>(ungranted_, upstream.queued()));
  return std::exchange(ungranted_, queued) - queued;
}

void RequestBody::forget() {
  forgotten_ = true;
  budget_.remove_copy(kept_.size());
  kept_.clear();
}

}  // namespace kubefront::exchange
