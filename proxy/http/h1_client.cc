#include "proxy/http/h1_client.h"

namespace kubefront::http {

Stream& H1Client::open_stream(StreamHandler& handler) {
  handler_ = &handler;
  state_ = State::kAwaitingHead;
  request_left_ = request_ended_ = false;
  return *this;
}

void H1Client::send_head(const Head& head, const Head* more, bool end) {
  head_request_ = head.method() == "HEAD";
  asked_to_upgrade_ = head.upgrade;
  if (head.upgrade) reusable_ = false;
  const Framing framing = head.content_length ? Framing::kLength
                          : end               ? Framing::kNone
                                              : Framing::kChunked;
  write_h1_head(head, more, framing, head.upgrade ? "Upgrade" : "", output_);
  body_writer_ = {framing, head.content_length.value_or(0)};
  transport_.want_write();
  if (end) send_end();
}

void H1Client::on_writable() {
  request_left_ = true;
  transport_.write(output_);
  if (handler_ != nullptr) handler_->on_drained();
}

void H1Client::parse() {
  owner_.on_heard();
  if (state_ == State::kIdle || !request_left_) {
    fail(Failure::kMalformed, "it sent bytes that nobody asked for");
  }
  while (state_ == State::kAwaitingHead && read_head()) {
  }
  if (state_ != State::kReadingBody || taken_over_) return;
  const H1BodyReader::Result result = read_body();
  if (result == H1BodyReader::Result::kEnd) {
    finish_response();
  } else if (result == H1BodyReader::Result::kMalformed) {
    fail(Failure::kMalformed, "a chunk of its response is malformed");
  }
}

// False if more bytes are needed.
bool H1Client::read_head() {
  H1Head response;
  const H1HeadReader::Result result =
      head_reader_.read(unread_, kMaxResponseHeadBytes, kMaxResponseHeadBytes, response);
  if (result == H1HeadReader::Result::kIncomplete) return false;
  Head& head = response.head;
  const bool switches = head.status == 101;
  if (result == H1HeadReader::Result::kRefused || (switches && !asked_to_upgrade_)) {
    fail(Failure::kMalformed, "its response head is malformed");
    return false;
  }
  if (head.status < 200 && !switches) return true;

  if (!switches) {
    head.upgrade = false;
    head.remove(Name::kUpgrade);
  }
  const bool end = !switches && (head_request_ || head.status == 204 || head.status == 304 ||
                                 head.content_length == 0U);
  const Framing framing = end                   ? Framing::kNone
                          : response.chunked    ? Framing::kChunked
                          : head.content_length ? Framing::kLength
                                                : Framing::kUntilClose;
  body_reader_ = {framing, head.content_length.value_or(0)};
  if (!response.keep_alive || framing == Framing::kUntilClose) reusable_ = false;
  state_ = State::kReadingBody;
  handler_->on_head(head, end);
  return true;
}

void H1Client::finish_response() {
  StreamHandler* handler = std::exchange(handler_, nullptr);
  ungranted_ = 0;
  const bool reuse = reusable_ && request_ended_ && output_.empty() && unread_.empty() &&
                     !transport_.has_unsent_bytes();
  if (reuse) {
    state_ = State::kIdle;
    owner_.on_capacity();
  } else {
    close("its last response has ended");
  }
  handler->on_end();
}

void H1Client::on_end_of_input(bool clean) {
  if (clean && state_ == State::kReadingBody && body_reader_.ends_with_connection()) {
    return finish_response();
  }
  close("it closed the connection");
}

void H1Client::on_error(int /*error*/, std::string_view reason) {
  close(reason);
}

void H1Client::retire() {
  reusable_ = false;
  if (state_ == State::kIdle) close("retired");
}

void H1Client::reset() {
  handler_ = nullptr;
  close("its request was cancelled");
}

void H1Client::fail(Failure failure, std::string_view reason) {
  if (state_ == State::kClosed) return;
  state_ = State::kClosed;
  transport_.close();
  output_.clear();
  owner_.on_closed(reason);
  if (StreamHandler* handler = std::exchange(handler_, nullptr)) {
    handler->on_failure(request_left_ ? failure : Failure::kNotSent);
  }
}

}  // namespace kubefront::http
