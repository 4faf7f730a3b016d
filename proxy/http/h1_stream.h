#pragma once

#include <string>

#include "proxy/http/h1_body.h"
#include "proxy/http/stream.h"

namespace kubefront::http {

// What both sides of an HTTP/1.1 connection share. It carries one stream at a time, so it is that
// stream. Flow control is to stop reading.
class H1Stream : public Stream, public net::Transport::Handler {
 public:
  void send_data(std::string_view bytes) override;
  void send_data(ByteQueue& bytes) override;
  void send_end() override;
  void set_handler(StreamHandler& handler) override { handler_ = &handler; }
  size_t queued() const override { return output_.size(); }
  void grant(size_t bytes) override;
  std::optional<net::Tunnel::End> take_over() override;

  void on_bytes(std::string_view bytes) override;

 protected:
  explicit H1Stream(net::Transport& transport);
  ~H1Stream() = default;

  // Consumes what it can of unread_.
  virtual void parse() = 0;
  virtual void on_message_sent() = 0;
  // Whether unread_ is held back on purpose, rather than being an incomplete head.
  virtual bool defers_input() const = 0;

  // Delivers body bytes from unread_, and stops early if the handler goes.
  H1BodyReader::Result read_body();
  void update_reading();
  bool has_input() const { return !input_.empty(); }

  net::Transport& transport_;
  StreamHandler* handler_ = nullptr;
  std::string_view unread_;  // inside parse()
  ByteQueue output_{&transport_.memory()};
  H1BodyReader body_reader_;
  H1BodyWriter body_writer_;
  size_t ungranted_ = 0;
  bool taken_over_ = false;

 private:
  void after_write(bool within_length);

  std::string input_;
  MemoryCharge input_charge_{transport_.memory()};
  bool parsing_ = false;
};

}  // namespace kubefront::http
