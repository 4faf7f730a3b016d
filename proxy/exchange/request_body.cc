#include "proxy/exchange/request_body.h"

namespace kubefront::exchange {

void RequestBody::charge_to(ClientId client) {
  client_ = client;
  if (!kept_.empty()) budget_.add_copy(client, kept_.size());
}

void RequestBody::append(std::string_view bytes, http::Stream* upstream) {
  ungranted_ += static_cast<uint32_t>(bytes.size());
  if (!forgotten_) {
    kept_.append(bytes);
    if (client_) budget_.add_copy(*client_, bytes.size());
  }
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
  if (!kept_.empty() && !budget_.allows_copy_of(*client_, kept_.size())) forget();
}

size_t RequestBody::take_sent_bytes(const http::Stream& upstream) {
  const auto queued = static_cast<uint32_t>(std::min<size_t>(ungranted_, upstream.queued()));
  in_flight_.set(queued);
  return std::exchange(ungranted_, queued) - queued;
}

void RequestBody::forget() {
  forgotten_ = true;
  if (client_ && !kept_.empty()) budget_.remove_copy(*client_, kept_.size());
  kept_.clear();
}

}  // namespace kubefront::exchange
