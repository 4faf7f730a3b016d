#pragma once

#include <memory>

#include "proxy/http/connection.h"
#include "proxy/http/h1_stream.h"

namespace kubefront::http {

// Serves HTTP/1.1, one request at a time. A pipelined request waits until the response before it
// has been written.
class H1Server final : public ServerConnection, private H1Stream {
 public:
  H1Server(net::Loop& loop, net::Transport& transport, const ServerLimits& limits, Owner& owner);

  void drain() override;
  void close() override;
  void check_deadlines() override;
  size_t open_streams() const override { return handler_ != nullptr ? 1 : 0; }

 private:
  enum class State : uint8_t {
    kAwaitingHead,
    kReadingBody,
    kResponding,  // the request is whole
    kFlushing,    // so is the response
    kClosing,     // flushing the last response
    kLingering,
    kClosed,
  };

  void send_head(const Head& head, const Head* more, bool end) override;
  void reset() override;
  void mark_finite() override { finite_ = true; }

  void parse() override;
  void on_message_sent() override;
  bool defers_input() const override { return state_ != State::kAwaitingHead; }

  void on_end_of_input(bool clean) override;
  void on_writable() override;
  void on_output_ended() override;
  void on_error(int error, std::string_view reason) override;

  void read_head();
  void start_request(H1Head&& request);
  void continue_body();
  void refuse(Violation violation, std::string_view detail);
  void parse_waiting_input();
  void fail_handler();
  void release_handler();
  void enter(State state);

  net::Loop& loop_;
  const ServerLimits& limits_;
  Owner& owner_;
  H1HeadReader head_reader_{H1HeadReader::Kind::kRequest};
  std::unique_ptr<StreamHandler> owned_handler_;
  net::Task parse_later_;
  TimePoint since_;
  State state_ = State::kAwaitingHead;
  bool head_begun_ = false;
  bool response_begun_ = false;
  bool head_request_ = false;
  bool finite_ = false;
  bool http10_ = false;
  bool keep_alive_ = true;
  bool draining_ = false;
  bool input_ended_ = false;
};

}  // namespace kubefront::http
