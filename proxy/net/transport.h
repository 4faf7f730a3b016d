#pragma once

#include <memory>
#include <string_view>

#include "proxy/base/byte_queue.h"
#include "proxy/net/loop.h"
#include "tls/engine.h"

namespace kubefront::net {

// A socket, with or without TLS, that reads once and writes once per turn. It owns memory only
// for bytes that the kernel would not take. Only read_now() calls the handler back at once.
class Transport {
 public:
  class Handler {
   public:
    // The TLS handshake has finished.
    virtual void on_secured() {}
    // Input has come while reading is paused. It is said once.
    virtual void on_input_waiting() {}
    // The view dies with the call.
    virtual void on_bytes(std::string_view bytes) = 0;
    // Nothing more will arrive. `clean` is false if TLS was cut off without its close_notify.
    virtual void on_end_of_input(bool clean) = 0;
    // Follows want_write(), once earlier output has left. The only place to call write().
    virtual void on_writable() = 0;
    // Follows end_output(), once the kernel has everything.
    virtual void on_output_ended() {}
    // The transport has closed itself. `error` is errno, or 0 for a TLS failure.
    virtual void on_error(int error, std::string_view reason) = 0;

   protected:
    ~Handler() = default;
  };

  // `tls` may be null. A client's connection has a `budget`.
  Transport(Loop& loop, Descriptor socket, std::unique_ptr<tls::Engine> tls,
            MemoryBudget* budget = nullptr);

  void set_handler(Handler& handler) { handler_ = &handler; }
  // Sends the ClientHello.
  void start_tls_client();
  void pause_reading(bool paused);
  // Reads now, for a caller that knows that bytes wait. Does call the handler.
  void read_now();

  void want_write();
  void write(std::string_view bytes);
  // Writes from the queue until it is empty or the transport is congested.
  void write(ByteQueue& queue);
  // This turn's share is written. on_writable() will be called again without being asked for.
  bool congested() const { return written_ >= kWriteBurst; }
  // Ends our direction after what was written. Call from on_writable().
  void end_output() { output_ = std::max(output_, Output::kEnding); }

  // Breaks the connection; the handler hears of it on a later turn.
  void cut_off();
  // At once, dropping unsent bytes. The handler hears nothing more.
  void close();

  // Its parts, for a transport on another thread.
  struct Parts {
    Descriptor socket;
    std::unique_ptr<tls::Engine> tls;
  };
  // As close(), but the connection lives on.
  Parts release();

  bool is_open() const { return static_cast<bool>(socket_); }
  bool has_unsent_bytes() const { return !unsent_.empty(); }
  // For all that is held on behalf of this connection.
  MemoryAccount& memory() { return memory_; }
  int fd() const { return socket_.get(); }
  tls::Engine* tls() const { return tls_.get(); }
  bool chose_http2() const { return tls_ && tls_->chose_http2(); }

 private:
  enum class Output : uint8_t { kOpen, kEnding, kSealed, kEnded };

  // With the read size, this bounds what a stalled peer can pin.
  static constexpr size_t kWriteBurst = 128 * size_t{1024};

  void on_readable();
  void decrypt_and_deliver(std::string_view wire);
  void end_input(bool clean);
  void flush();
  void collect_output();
  bool send_unsent();
  void read_pending_input();
  void keep_tls_output();
  void fail(int error, std::string_view reason);

  Loop& loop_;
  Descriptor socket_;
  std::unique_ptr<tls::Engine> tls_;
  Handler* handler_ = nullptr;
  Readiness readable_;
  Readiness writable_;
  Task flush_;
  MemoryAccount memory_;
  MemoryCharge tls_charge_{memory_};
  ByteQueue unsent_{&memory_};
  size_t written_ = 0;
  Output output_ = Output::kOpen;
  bool input_ended_ = false;
  bool paused_ = false;
  bool wants_write_ = false;
  bool blocked_ = false;
};

}  // namespace kubefront::net
