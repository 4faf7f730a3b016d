#pragma once

#include "tests/fuzz/http_peer.h"

namespace kubefront::http {

// The length of the target picks how and when a request is answered.
class Responder final : public CheckedHandler {
 public:
  enum class Plan { kAnswerAtEnd, kEcho, kAnswerEarly, kReset, kNeverAnswer, kCount };

  Responder(Stream& to, const Head& request)
      : plan_(static_cast<Plan>(request.target().size() % static_cast<size_t>(Plan::kCount))) {
    stream = &to;
    announced = request.content_length;
    if (plan_ == Plan::kEcho) send_head();
  }

  void on_data(std::string_view bytes) override {
    CheckedHandler::on_data(bytes);
    if (plan_ == Plan::kEcho) stream->send_data(bytes);
    if (plan_ == Plan::kAnswerEarly || plan_ == Plan::kReset) finish();
  }
  void on_end() override {
    CheckedHandler::on_end();
    if (plan_ != Plan::kNeverAnswer) finish();
  }

 private:
  void send_head() {
    Head head;
    head.status = 200;
    stream->send_head(head, nullptr, false);
  }
  void finish() {
    if (plan_ == Plan::kReset) return reset();
    if (plan_ != Plan::kEcho) send_head();
    stream->send_data("reply");
    std::exchange(stream, nullptr)->send_end();
  }

  Plan plan_;
};

template <class Server>
void fuzz_server(std::string_view input) {
  struct Owner final : ServerConnection::Owner {
    std::unique_ptr<StreamHandler> on_request(Stream& stream, Head&& head, bool end) override {
      require(!closed, "a closed connection is silent");
      require_unambiguous(head);
      require(!end || head.content_length.value_or(0) == 0, "an announced body is awaited");
      auto responder = std::make_unique<Responder>(stream, head);
      if (end) responder->on_end();
      return responder;
    }
    void on_violation(Violation /*violation*/, std::string_view /*detail*/, Stream* on) override {
      Head head;
      head.status = 400;
      if (on != nullptr) on->send_head(head, nullptr, true);
    }
    void on_closed() override { require(!std::exchange(closed, true), "a connection closes once"); }
    bool closed = false;
  } owner;
  const ServerLimits limits{.header_bytes = 1024,
                            .url_bytes = 256,
                            .streams = 4,
                            .resets_per_second = 2,
                            .control_frames_per_second = 10,
                            .continuation_frames = 4,
                            .head_timeout = std::chrono::hours(1),
                            .idle_timeout = std::chrono::hours(1)};
  Wire wire;
  Server server(wire.loop, wire.transport, limits, owner);
  size_t pieces = 0;
  wire.play(input, [&] {
    if (!owner.closed && ++pieces == 12) server.drain();
    if (!owner.closed) server.check_deadlines();
  });
  if (!owner.closed) server.close();
  wire.loop.finish_turn();
}

}  // namespace kubefront::http
