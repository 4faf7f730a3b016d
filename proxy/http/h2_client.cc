#include "proxy/http/h2_client.h"

namespace kubefront::http {
namespace {

constexpr uint32_t kMaxFrameSize = 256 * 1024;  // fewer frames in a large list
constexpr size_t kMaxStreams = 1000;            // however many the server would take
constexpr Duration kCancelCost = 20ms;

void reject(H2Stream& stream) {
  StreamHandler* handler = stream.release_handler();
  stream.reset(NGHTTP2_PROTOCOL_ERROR);
  if (handler != nullptr) handler->on_failure(Failure::kMalformed);
}

}  // namespace

H2Client::H2Client(net::Loop& loop, net::Transport& transport, Owner& owner)
    : H2Session(
          Role::kClient, loop, transport,
          {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, kMaxFrameSize}}),
      owner_(owner) {}

size_t H2Client::spare_streams() {
  if (!is_live() || !has_settings_ || retired_ ||
      nghttp2_session_check_request_allowed(handle()) == 0) {
    return 0;
  }
  const size_t limit = std::min<size_t>(
      kMaxStreams,
      nghttp2_session_get_remote_settings(handle(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS));
  const auto cancelled = std::max<int64_t>(0, (cancelled_until_ - loop_.now()) / kCancelCost);
  return limit - std::min(limit, streams_.size() + static_cast<size_t>(cancelled));
}

Stream& H2Client::open_stream(StreamHandler& handler) {
  H2Stream& stream = add_stream(0);
  stream.set_handler(handler);
  return stream;
}

bool H2Client::on_field(std::string_view name, std::string_view value) {
  H2Stream* stream = find_stream(head_id_);
  if (stream == nullptr) return false;
  const Field field{recognise(name), name, value};
  if (!stream->response.on_field(field)) {
    stream->malformed = true;
    return false;
  }
  if (name == ":status") {
    incoming_.status = static_cast<int>(parse_length(value).value_or(0));
  } else {
    keep_field(field);
  }
  return incoming_.bytes() <= kMaxResponseHeadBytes;
}

void H2Client::on_data(H2Stream& stream, std::string_view bytes) {
  if (!stream.response.on_data(bytes.size())) return reject(stream);
  stream.handler()->on_data(bytes);
}

void H2Client::on_frame(const nghttp2_frame& frame, H2Stream* stream) {
  switch (frame.hd.type) {
    case NGHTTP2_SETTINGS: has_settings_ = true; return owner_.on_capacity();
    case NGHTTP2_GOAWAY: return owner_.on_goaway();
    case NGHTTP2_PING:
      if ((frame.hd.flags & NGHTTP2_FLAG_ACK) != 0 && std::exchange(awaiting_ping_, false)) {
        owner_.on_pong();
      }
      return;
    case NGHTTP2_HEADERS:
    case NGHTTP2_DATA: break;
    default: return;
  }
  if (stream == nullptr || stream->handler() == nullptr) return;
  const bool end = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  if ((frame.hd.type == NGHTTP2_HEADERS && !stream->response.on_fields_end(end)) ||
      (end && !stream->response.on_stream_end())) {
    return reject(*stream);
  }
  if (!stream->head_received) {
    if (incoming_.status < 200) return;
    stream->head_received = true;
    stream->handler()->on_head(incoming_, end);
  }
  if (!end || stream->handler() == nullptr) return;
  stream->release_handler()->on_end();
  if (is_live() && nghttp2_session_get_stream_local_close(handle(), stream->id()) == 0) {
    stream->reset();
  }
}

void H2Client::on_invalid_frame(H2Stream* stream) {
  if (stream != nullptr) stream->malformed = true;
}

void H2Client::on_stream_closed(H2Stream& stream, uint32_t error_code) {
  if (stream.was_reset_by_us() && stream.head_left() && !stream.head_received) {
    cancelled_until_ = std::max(cancelled_until_, loop_.now()) + kCancelCost;
  }
  if (is_live()) owner_.on_capacity();
  if (retired_ && streams_.empty()) want_write();
  StreamHandler* handler = stream.release_handler();
  if (handler == nullptr) return;
  // nghttp2 also gives this code to the streams beyond a GOAWAY.
  const bool refused = error_code == NGHTTP2_REFUSED_STREAM && !stream.head_received;
  handler->on_failure(!stream.head_left()               ? Failure::kNotSent
                      : refused                         ? Failure::kRefused
                      : stream.malformed || sent_error_ ? Failure::kMalformed
                                                        : Failure::kLost);
}

void H2Client::ping() {
  if (!is_live() || std::exchange(awaiting_ping_, true)) return;
  nghttp2_submit_ping(handle(), NGHTTP2_FLAG_NONE, nullptr);
  want_write();
}

void H2Client::retire() {
  retired_ = true;
  if (streams_.empty()) close("retired");
}

void H2Client::on_bytes(std::string_view bytes) {
  owner_.on_heard();
  H2Session::on_bytes(bytes);
}

void H2Client::on_writable() {
  H2Session::on_writable();
  if (retired_ && streams_.empty()) close("retired");
}

void H2Client::on_session_over(bool broken) {
  sent_error_ = sent_error_ || broken;
  close(sent_error_ ? "it broke the HTTP/2 protocol" : "it sent GOAWAY");
}

void H2Client::on_end_of_input(bool /*clean*/) {
  close("it closed the connection");
}

void H2Client::on_error(int /*error*/, std::string_view reason) {
  close(reason);
}

void H2Client::close(std::string_view reason) {
  if (!is_live()) return;
  transport_.close();
  abandon();
  owner_.on_closed(reason);
}

}  // namespace kubefront::http
