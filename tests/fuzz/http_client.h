#pragma once

#include "tests/fuzz/http_peer.h"

namespace kubefront::http {

class Requester final : public CheckedHandler {
 public:
  void on_head(Head& head, bool end) override {
    require(stream != nullptr && head.status >= 200, "only a final head is passed on");
    require_unambiguous(head);
    if (!end) announced = head.content_length;
    if (head.status == 500) reset();
  }
  void on_end() override {
    CheckedHandler::on_end();
    stream = nullptr;
  }
};

// `connect` makes the connection from a Wire and its owner.
template <class Connect>
void fuzz_client(std::string_view input, Connect connect) {
  struct Owner final : ClientConnection::Owner {
    void on_capacity() override {}
    void on_heard() override {}
    void on_goaway() override {}
    void on_closed(std::string_view /*reason*/) override {
      require(!std::exchange(closed, true), "a connection closes once");
    }
    bool closed = false;
  } owner;
  Wire wire;
  std::array<Requester, 4> requesters;
  const auto client = connect(wire, owner);
  size_t sent = 0;
  const auto send_requests = [&] {
    for (; sent < requesters.size() && !owner.closed && client->spare_streams() > 0; ++sent) {
      Head head;
      head.set_method(std::array{"GET", "POST", "HEAD", "GET"}[sent]);
      head.set_target("/");
      head.set_authority("kubernetes");
      Stream& stream = client->open_stream(requesters[sent]);
      requesters[sent].stream = &stream;
      stream.send_head(head, nullptr, sent != 1);
      if (sent != 1) continue;
      stream.send_data("body");
      stream.send_end();
    }
    wire.turn();
  };
  send_requests();
  wire.play(input, send_requests);
  require(owner.closed, "the end of input closes the connection");
  for (const Requester& requester : requesters) {
    require(requester.stream == nullptr, "every request hears how it ended");
  }
  wire.loop.finish_turn();
}

}  // namespace kubefront::http
