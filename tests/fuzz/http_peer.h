#pragma once

#include <sys/socket.h>

#include <array>
#include <utility>

#include "proxy/http/connection.h"
#include "tests/fuzz/fuzz.h"

// Runs one side of an HTTP connection over a socket pair, with the input as its peer.
namespace kubefront::http {

class Wire {
 public:
  Wire() : Wire(socket_pair()) {}

  // `between` runs after each piece, as the rest of the proxy would.
  template <class Between>
  void play(std::string_view input, Between between) {
    in_pieces(input, [&](std::string_view piece) {
      send(peer_.get(), piece.data(), piece.size(), MSG_NOSIGNAL);
      turn();
      between();
    });
    shutdown(peer_.get(), SHUT_WR);
    turn();
    turn();
  }

  void turn() {
    net::Task never_wait(Callback::to<&Wire::discard_output>(this));
    loop.defer(never_wait);
    loop.run_one_turn();
  }

  net::Loop loop;
  net::Transport transport;

 private:
  explicit Wire(std::array<int, 2> ends)
      : transport(loop, Descriptor(ends[0]), nullptr), peer_(ends[1]) {}

  static std::array<int, 2> socket_pair() {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0,
            "no descriptor leaks");
    return ends;
  }

  void discard_output() {
    std::array<char, 4096> block{};
    while (recv(peer_.get(), block.data(), block.size(), 0) > 0) {
    }
  }

  Descriptor peer_;
};

// Whichever protocol a head came in, it may leave as HTTP/1.1, where it must mean the same.
inline void require_unambiguous(const Head& head) {
  const auto require_plain = [](std::string_view text, std::string_view also_forbidden) {
    require(text.find_first_of({"\r\n\0", 3}) == std::string_view::npos &&
                text.find_first_of(also_forbidden) == std::string_view::npos,
            "no part of a head can end its line or its word");
  };
  for (const std::string_view word : {head.method(), head.target()}) require_plain(word, " \t");
  require_plain(head.authority(), "");
  head.for_each([&](const Field& field) {
    require_plain(field.name, " \t:ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    require_plain(field.value, "");
    require(!field.name.empty() && field.name != "content-length" &&
                field.name != "transfer-encoding" && field.name != "connection",
            "framing is ours alone");
  });
}

// Holds a connection to the promises of StreamHandler.
class CheckedHandler : public StreamHandler {
 public:
  void on_data(std::string_view bytes) override {
    require(stream != nullptr && !ended_, "no data follows the end");
    received_ += bytes.size();
    require(received_ <= announced.value_or(received_), "a body is no longer than announced");
    stream->grant(bytes.size());
  }
  void on_end() override {
    require(stream != nullptr && !ended_, "a stream ends once");
    require(received_ == announced.value_or(received_), "a short body never looks whole");
    ended_ = true;
  }
  void on_drained() override { require(stream != nullptr, "a finished stream is silent"); }
  void on_failure(Failure /*failure*/) override {
    require(stream != nullptr, "a stream fails once");
    stream = nullptr;
  }

  void reset() { std::exchange(stream, nullptr)->reset(); }

  Stream* stream = nullptr;  // null once it is over
  std::optional<uint64_t> announced;

 private:
  uint64_t received_ = 0;
  bool ended_ = false;
};

}  // namespace kubefront::http
