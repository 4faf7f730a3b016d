#include "proxy/http/h2_server.h"

#include <arpa/inet.h>

#include "proxy/base/ascii.h"
#include "proxy/http/h2_fields.h"

namespace kubefront::http {
namespace {

constexpr double kBurstSeconds = 3;
// Each this many bytes that we send pay for one WINDOW_UPDATE.
constexpr size_t kBytesPerWindowUpdate = 16;
constexpr size_t kMaxPadding = 256;
constexpr Duration kPatience = 2s;
constexpr Duration kTimeToStopUploading = 500ms;

bool within_rate(RateLimiter& limiter, TimePoint now, size_t per_second) {
  const auto rate = static_cast<double>(per_second);
  return limiter.take(now, {rate, rate * kBurstSeconds});
}

}  // namespace

H2Server::H2Server(net::Loop& loop, net::Transport& transport, const ServerLimits& limits,
                   Owner& owner)
    : H2Session(Role::kServer, loop, transport,
                {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<uint32_t>(limits.streams)}}),
      limits_(limits),
      owner_(owner),
      since_(loop.now()) {}

void H2Server::enter(State state) {
  state_ = state;
  since_ = loop_.now();
}

void H2Server::on_frame_start(const nghttp2_frame_hd& header) {
  if (header.type == NGHTTP2_CONTINUATION) {
    head_wire_bytes_ += header.length;
    if (++continuations_ > limits_.continuation_frames) cut_off(Violation::kContinuationFrames);
    return;
  }
  continuations_ = 0;
  head_wire_bytes_ = header.length;
  head_since_.reset();
  if (does_no_work(header) &&
      !within_rate(control_frames_, loop_.now(), limits_.control_frames_per_second)) {
    cut_off(Violation::kControlFrames);
  }
}

// Whether a frame costs us something without moving a request along.
bool H2Server::does_no_work(const nghttp2_frame_hd& header) {
  switch (header.type) {
    case NGHTTP2_HEADERS:
      if (header.stream_id <= highest_id_) return find_stream(header.stream_id) == nullptr;
      highest_id_ = header.stream_id;
      if (streams_.size() < limits_.streams) return state_ == State::kDraining;
      owner_.on_violation(Violation::kStreams, "", nullptr);
      return true;
    case NGHTTP2_DATA:
      return header.length <= ((header.flags & NGHTTP2_FLAG_PADDED) != 0 ? kMaxPadding : 0) &&
             (header.flags & NGHTTP2_FLAG_END_STREAM) == 0;
    case NGHTTP2_RST_STREAM: return find_stream(header.stream_id) == nullptr;
    case NGHTTP2_WINDOW_UPDATE:
      if (data_bytes_sent_ < kBytesPerWindowUpdate) return true;
      data_bytes_sent_ = std::min<size_t>(data_bytes_sent_ - kBytesPerWindowUpdate, 1 << 20);
      return false;
    default: return true;
  }
}

void H2Server::on_head_start(const nghttp2_frame& frame) {
  head_bytes_ = 0;
  head_since_ = loop_.now();
  expects_continue_ = false;
  if (frame.headers.cat != NGHTTP2_HCAT_REQUEST) return;
  H2Stream& stream = add_stream(frame.hd.stream_id);
  stream.waiting_since = loop_.now();
  if ((frame.hd.flags & NGHTTP2_FLAG_END_HEADERS) == 0) large_head_id_ = frame.hd.stream_id;
  nghttp2_session_set_stream_user_data(handle(), frame.hd.stream_id, &stream);
}

bool H2Server::on_field(std::string_view name, std::string_view value) {
  if (name == ":path") {
    incoming_.set_target(value);
    return true;
  }
  head_bytes_ += name.size() + value.size() + kFieldOverhead;
  if (head_bytes_ > limits_.header_bytes) {
    // A few bytes on the wire can stand for a large field, so stop reading at some point.
    if (head_bytes_ > 8 * limits_.header_bytes + kMaxResponseHeadBytes) {
      cut_off(Violation::kHeaderBytes);
    }
    return true;
  }
  const Field field{recognise(name), name, value};
  if (name == ":method") {
    incoming_.set_method(value);
  } else if (name == ":authority" || field.known == Name::kHost) {
    if (incoming_.authority().empty()) incoming_.set_authority(value);
  } else if (field.known == Name::kExpect && ascii::equal_ignoring_case(value, "100-continue")) {
    expects_continue_ = true;
  } else if (!name.starts_with(':')) {
    keep_field(field);
  }
  return true;
}

void H2Server::on_frame(const nghttp2_frame& frame, H2Stream* stream) {
  const uint8_t type = frame.hd.type;
  if (type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0) {
    if (state_ == State::kWarned) send_final_goaway();
    return;
  }
  if (type == NGHTTP2_HEADERS) head_since_.reset();
  if (stream == nullptr || (type != NGHTTP2_HEADERS && type != NGHTTP2_DATA)) return;
  const bool end = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  if (type == NGHTTP2_HEADERS && frame.headers.cat == NGHTTP2_HCAT_REQUEST) {
    return start_request(*stream, end);
  }
  if (end && stream->handler() != nullptr) stream->handler()->on_end();
}

void H2Server::start_request(H2Stream& stream, bool end) {
  large_head_id_ = 0;
  charge_.set(0);  // the head is the request's from here on
  if (incoming_.target().size() > limits_.url_bytes) {
    return owner_.on_violation(Violation::kUrlBytes, "", &stream);
  }
  if (head_bytes_ > limits_.header_bytes) {
    return owner_.on_violation(Violation::kHeaderBytes, "", &stream);
  }
  data_bytes_sent_ += kBytesPerWindowUpdate;  // curl widens each new stream
  if (expects_continue_ && !end) stream.send_continue();
  stream.adopt_handler(owner_.on_request(stream, std::move(incoming_), end));
}

// nghttp2 decodes no field over 64 KiB, and the connection cannot go on without it. The client
// should still learn why.
void H2Server::on_frame_sending(const nghttp2_frame& frame) {
  if (frame.hd.type != NGHTTP2_GOAWAY || frame.goaway.error_code != NGHTTP2_COMPRESSION_ERROR)
    return;
  H2Stream* stream = find_stream(large_head_id_);
  if (stream == nullptr) return;
  owner_.on_violation(Violation::kHeaderBytes, "", stream);
  stream->write_response(431, transport_);
}

void H2Server::on_frame_sent(const nghttp2_frame& frame) {
  // The answer shows that the client has seen the warning. nghttp2 would send a PING first if it
  // were queued with the GOAWAY.
  if (frame.hd.type == NGHTTP2_GOAWAY && state_ == State::kWarned) {
    nghttp2_submit_ping(handle(), NGHTTP2_FLAG_NONE, nullptr);
  }
  const bool ends = (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
                    (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  if (ends && nghttp2_session_get_stream_remote_close(handle(), frame.hd.stream_id) == 0) {
    answered_early_ = true;
  }
}

// A client that is still uploading when its response is whole may be told to stop (RFC 9113, 8.1).
// Not at once, since curl 7 drops a response that arrives together with the reset.
void H2Server::stop_answered_uploads() {
  answered_early_ = false;
  streams_.visit_each([&](H2Stream& stream) {
    if (nghttp2_session_get_stream_local_close(handle(), stream.id()) != 1) return;
    if (stream.unread_for(loop_.now()) >= kTimeToStopUploading)
      return stream.reset(NGHTTP2_NO_ERROR);
    answered_early_ = true;
  });
}

void H2Server::on_invalid_frame(H2Stream* /*stream*/) {
  head_since_.reset();
  owner_.on_violation(Violation::kMalformed, "", nullptr);
}

void H2Server::on_stream_closed(H2Stream& stream, uint32_t /*error_code*/) {
  if (streams_.empty() && state_ == State::kServing) since_ = loop_.now();
  if (StreamHandler* handler = stream.release_handler()) handler->on_failure(Failure::kLost);
  // Ending a watch is routine, and so is giving up on a slow answer. Dropping requests at once is
  // a cheap way to leave the apiserver with work.
  if (is_live() && !stream.head_left() && !stream.was_reset_by_us() &&
      loop_.now() - stream.waiting_since < kPatience &&
      !within_rate(resets_, loop_.now(), limits_.resets_per_second)) {
    cut_off(Violation::kResets);
  }
}

void H2Server::drain() {
  if (state_ != State::kServing) return;
  // A client that has just connected is about to send what it came for.
  if (highest_id_ == 0 && loop_.now() - since_ < 2 * kDrainGrace) return;
  enter(State::kWarned);
  nghttp2_submit_shutdown_notice(handle());
  want_write();
}

void H2Server::send_final_goaway() {
  enter(State::kDraining);
  nghttp2_submit_goaway(handle(), NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(handle()), NGHTTP2_NO_ERROR,
                        nullptr, 0);
  want_write();
}

void H2Server::check_deadlines() {
  if (answered_early_ && is_live()) stop_answered_uploads();
  const Duration waited = loop_.now() - since_;
  if (state_ == State::kEnding) {
    if (waited > kLinger) close();
  } else if (head_since_ && loop_.now() - *head_since_ > limits_.head_timeout) {
    cut_off(Violation::kHeadTimeout);
  } else if (has_unread_response()) {
    cut_off(Violation::kUnreadTimeout);
  } else if (state_ == State::kWarned) {
    if (waited > kDrainGrace) send_final_goaway();
  } else if (streams_.empty() && waited > limits_.idle_timeout) {
    state_ == State::kServing ? drain() : close();
  }
}

bool H2Server::has_unread_response() {
  if (transport_.memory().held() == 0) return false;  // which spares a walk over quiet watches
  Duration longest{};
  streams_.visit_each(
      [&](H2Stream& stream) { longest = std::max(longest, stream.unread_for(loop_.now())); });
  return longest > limits_.idle_timeout;
}

void H2Server::on_bytes(std::string_view bytes) {
  H2Session::on_bytes(bytes);
  update_charge();
}

// What nghttp2 and we hold of an unfinished head, and the frames that wait for the client to read.
void H2Server::update_charge() {
  constexpr size_t kBytesPerQueuedFrame = 256;
  const size_t queued =
      transport_.has_unsent_bytes() ? nghttp2_session_get_outbound_queue_size(handle()) : 0;
  charge_.set((incoming_.bytes() > 0 ? incoming_.capacity() : 0) +
              (head_since_ ? 2 * head_wire_bytes_ : 0) + queued * kBytesPerQueuedFrame);
}

void H2Server::cut_off(Violation violation) {
  owner_.on_violation(violation, "", nullptr);
  parting_code_ = NGHTTP2_ENHANCE_YOUR_CALM;
  enter(State::kEnding);
  abandon();
  transport_.pause_reading(true);
  want_write();
}

void H2Server::on_session_over(bool broken) {
  if (broken) {
    owner_.on_violation(Violation::kMalformed, "", nullptr);
    parting_code_ = NGHTTP2_PROTOCOL_ERROR;
  }
  enter(State::kEnding);
  abandon();
  want_write();
}

void H2Server::on_writable() {
  H2Session::on_writable();
  update_charge();
  if (state_ != State::kEnding) return;
  if (parting_code_ != NGHTTP2_NO_ERROR) {
    // By hand, since nghttp2 must not run again after a failed callback.
    const FrameHeader header = frame_header(8, NGHTTP2_GOAWAY, 0, 0);
    const std::array<uint32_t, 2> body{htonl(static_cast<uint32_t>(highest_id_)),
                                       htonl(parting_code_)};
    transport_.write({header.data(), header.size()});
    transport_.write({reinterpret_cast<const char*>(body.data()), sizeof body});
  }
  transport_.end_output();
}

// Ending a node's watches costs as much as ten requests, and all nodes may hang up at once.
void H2Server::on_end_of_input(bool /*clean*/) {
  streams_.empty() ? close() : loop_.defer_in_batches(close_soon_);
}

void H2Server::on_error(int /*error*/, std::string_view /*reason*/) {
  on_end_of_input(false);
}

void H2Server::close() {
  if (state_ == State::kClosed) return;
  state_ = State::kClosed;
  transport_.close();
  abandon();
  owner_.on_closed();
}

}  // namespace kubefront::http
