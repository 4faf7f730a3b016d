#include "proxy/http/h1_server.h"

#include "proxy/net/socket.h"

namespace kubefront::http {

H1Server::H1Server(net::Loop& loop, net::Transport& transport, const ServerLimits& limits,
                   Owner& owner)
    : H1Stream(transport),
      loop_(loop),
      limits_(limits),
      owner_(owner),
      parse_later_(Callback::to<&H1Server::parse_waiting_input>(this)),
      since_(loop.now()) {}

void H1Server::enter(State state) {
  if (state_ == State::kClosed) return;
  state_ = state;
  since_ = loop_.now();
}

void H1Server::parse() {
  if (state_ == State::kAwaitingHead && !unread_.empty()) read_head();
  if (state_ == State::kReadingBody) continue_body();
  if (state_ >= State::kClosing) unread_ = {};
}

void H1Server::read_head() {
  if (!std::exchange(head_begun_, true)) since_ = loop_.now();
  H1Head request;
  switch (head_reader_.read(unread_, limits_.header_bytes, limits_.url_bytes, request)) {
    case H1HeadReader::Result::kIncomplete: return;
    case H1HeadReader::Result::kComplete: return start_request(std::move(request));
    case H1HeadReader::Result::kRefused:
      return refuse(head_reader_.violation(), head_reader_.reason());
  }
}

void H1Server::start_request(H1Head&& request) {
  Head& head = request.head;
  const bool end = !request.chunked && head.content_length.value_or(0) == 0;
  head_request_ = head.method() == "HEAD";
  http10_ = request.http10;
  // What follows a refused upgrade was meant for the other protocol.
  keep_alive_ = request.keep_alive && !head.upgrade;
  body_reader_ = {request.chunked ? Framing::kChunked : Framing::kLength,
                  head.content_length.value_or(0)};
  enter(end ? State::kResponding : State::kReadingBody);
  if (request.expects_continue && !end) {
    output_.append("HTTP/1.1 100 Continue\r\n\r\n");
    transport_.want_write();
  }
  owned_handler_ = owner_.on_request(*this, std::move(head), end);
  handler_ = owned_handler_.get();
  if (state_ > State::kResponding) release_handler();
}

void H1Server::continue_body() {
  const H1BodyReader::Result result = read_body();
  if (result == H1BodyReader::Result::kEnd) {
    enter(State::kResponding);
    handler_->on_end();
  } else if (result == H1BodyReader::Result::kMalformed) {
    fail_handler();
    refuse(Violation::kMalformed, "a chunk of the body is malformed");
  }
}

void H1Server::refuse(Violation violation, std::string_view detail) {
  const bool can_answer = !response_begun_;
  keep_alive_ = false;
  owner_.on_violation(violation, detail, can_answer ? static_cast<Stream*>(this) : nullptr);
  if (!can_answer) close();
}

void H1Server::send_head(const Head& head, const Head* more, bool end) {
  if (state_ == State::kClosed) return;
  response_begun_ = true;
  Framing framing = Framing::kNone;
  if (!head_request_ && head.status >= 200 && head.status != 204 && head.status != 304) {
    framing = head.content_length || end ? Framing::kLength
              : http10_                  ? Framing::kUntilClose
                                         : Framing::kChunked;
  }
  if (draining_ || framing == Framing::kUntilClose || state_ != State::kResponding) {
    keep_alive_ = false;
  }
  const std::string_view connection = head.status == 101 ? "Upgrade"
                                      : !keep_alive_     ? "close"
                                      : http10_          ? "keep-alive"
                                                         : "";
  write_h1_head(head, more, framing, connection, output_);
  body_writer_ = {framing, head.content_length.value_or(0)};
  transport_.want_write();
  if (end) send_end();
}

void H1Server::on_message_sent() {
  release_handler();
  ungranted_ = 0;
  enter(keep_alive_ ? State::kFlushing : State::kClosing);
  keep_alive_ ? update_reading() : transport_.pause_reading(false);
}

void H1Server::on_writable() {
  transport_.write(output_);
  if (handler_ != nullptr) handler_->on_drained();
  if (state_ != State::kAwaitingHead) since_ = loop_.now();
  if ((state_ != State::kFlushing && state_ != State::kClosing) || !output_.empty()) return;
  if (state_ == State::kClosing) return transport_.end_output();
  enter(State::kAwaitingHead);
  head_begun_ = response_begun_ = head_request_ = http10_ = finite_ = false;
  body_writer_ = {};
  if (has_input() || input_ended_) loop_.defer_to_next_turn(parse_later_);
}

void H1Server::parse_waiting_input() {
  if (state_ == State::kAwaitingHead) on_bytes({});
  if (input_ended_) on_end_of_input(true);
}

void H1Server::on_end_of_input(bool /*clean*/) {
  input_ended_ = true;
  if (parse_later_.is_linked()) return;
  if (state_ == State::kAwaitingHead) {
    enter(State::kClosing);
    transport_.want_write();
  } else if (state_ == State::kReadingBody || state_ == State::kLingering) {
    close();
  } else if (handler_ != nullptr) {
    handler_->on_half_close();
  }
}

void H1Server::on_output_ended() {
  // An idle connection has nothing on its way that would cause a reset.
  if (input_ended_ || !head_begun_) return close();
  enter(State::kLingering);
}

void H1Server::on_error(int /*error*/, std::string_view /*reason*/) {
  close();
}

void H1Server::drain() {
  if (!std::exchange(draining_, true) && !head_begun_) since_ = loop_.now();
}

void H1Server::check_deadlines() {
  const Duration waited = loop_.now() - since_;
  if (state_ == State::kAwaitingHead && head_begun_) {
    if (waited > limits_.head_timeout) refuse(Violation::kHeadTimeout, "");
  } else if (state_ == State::kAwaitingHead) {
    if (waited > (draining_ ? kDrainGrace : limits_.idle_timeout)) {
      enter(State::kClosing);
      transport_.want_write();
    }
  } else if (state_ == State::kLingering) {
    if (waited > kLinger) close();
  } else if (waited > limits_.idle_timeout && transport_.has_unsent_bytes() &&
             (finite_ || state_ >= State::kFlushing)) {
    owner_.on_violation(Violation::kUnreadTimeout, "", nullptr);
    close();
  }
}

void H1Server::reset() {
  release_handler();
  close();
}

void H1Server::close() {
  if (state_ == State::kClosed) return;
  if (state_ < State::kFlushing && body_writer_.framing() == Framing::kUntilClose) {
    net::abort_on_close(transport_.fd());
  }
  state_ = State::kClosed;
  parse_later_.unlink();
  transport_.close();
  output_.clear();
  fail_handler();
  owner_.on_closed();
}

void H1Server::fail_handler() {
  StreamHandler* handler = handler_;
  release_handler();
  if (handler != nullptr) handler->on_failure(Failure::kLost);
}

void H1Server::release_handler() {
  handler_ = nullptr;
  loop_.dispose(std::move(owned_handler_));
}

}  // namespace kubefront::http
