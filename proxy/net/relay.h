#pragma once

#include <memory>

#include "proxy/base/byte_queue.h"
#include "proxy/net/loop.h"

namespace kubefront::net {

// Moves bytes both ways between two borrowed sockets, and looks only at the client's hello, for a
// tls::LoopGuard. Small transfers are copied; bulk is spliced through a pipe, which a direction
// holds only while bytes are in it.
class Relay {
 public:
  // `on_finished` is called once, when both directions have ended or either has failed.
  Relay(Loop& loop, int client, int server, Callback on_finished);
  ~Relay();

  void stop();
  TimePoint last_transfer() const { return last_transfer_; }
  bool has_unsent_bytes() const { return forward_.has_unsent() || backward_.has_unsent(); }

 private:
  struct Pipe;

  class Direction {
   public:
    Direction(Relay& relay, int from, int to, bool awaits_hello);
    ~Direction();

    void stop();
    bool ended() const { return ended_; }
    bool has_unsent() const { return !unsent_.empty() || piped_ > 0; }

   private:
    static std::unique_ptr<Pipe>& spare_pipe();
    void on_readable();
    ssize_t copy_in();
    ssize_t splice_in();
    void send_unsent();

    Relay& relay_;
    int from_;
    int to_;
    Readiness readable_;
    Readiness writable_;
    ByteQueue unsent_;
    std::unique_ptr<Pipe> pipe_;
    size_t piped_ = 0;
    bool awaits_hello_;
    bool bulk_ = false;
    bool ended_ = false;
  };

  void on_direction_ended();
  void on_half_closed_timer();
  void finish();

  Loop& loop_;
  Direction forward_;
  Direction backward_;
  Timer half_closed_;
  Callback on_finished_;
  TimePoint last_transfer_;
};

}  // namespace kubefront::net
