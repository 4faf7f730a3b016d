#pragma once

#include "proxy/http/connection.h"
#include "proxy/http/h1_stream.h"

namespace kubefront::http {

// Sends HTTP/1.1 requests, one at a time. The connection is used again only after a request and
// its response were both whole and nothing followed them.
class H1Client final : public ClientConnection, private H1Stream {
 public:
  H1Client(net::Transport& transport, Owner& owner) : H1Stream(transport), owner_(owner) {}

  size_t spare_streams() override { return state_ == State::kIdle ? 1 : 0; }
  size_t open_streams() const override { return handler_ != nullptr ? 1 : 0; }
  Stream& open_stream(StreamHandler& handler) override;
  void retire() override;
  void close(std::string_view reason) override { fail(Failure::kLost, reason); }

 private:
  enum class State : uint8_t { kIdle, kAwaitingHead, kReadingBody, kClosed };

  void send_head(const Head& head, const Head* more, bool end) override;
  void reset() override;

  void parse() override;
  void on_message_sent() override { request_ended_ = true; }
  bool defers_input() const override { return false; }

  void on_end_of_input(bool clean) override;
  void on_writable() override;
  void on_error(int error, std::string_view reason) override;

  bool read_head();
  void finish_response();
  void fail(Failure failure, std::string_view reason);

  Owner& owner_;
  H1HeadReader head_reader_{H1HeadReader::Kind::kResponse};
  State state_ = State::kIdle;
  bool reusable_ = true;
  bool head_request_ = false;
  bool asked_to_upgrade_ = false;
  bool request_left_ = false;
  bool request_ended_ = false;
};

}  // namespace kubefront::http
