#pragma once

#include <nghttp2/nghttp2.h>

#include <initializer_list>
#include <memory>
#include <string>

#include "proxy/base/owner_set.h"
#include "proxy/http/h2_stream.h"
#include "proxy/net/transport.h"

namespace kubefront::http {

// What both sides of an HTTP/2 connection share: nghttp2 between a transport and its streams.
// A stream's window comes back as its handler grants it, but the connection's at once, so a slow
// reader stalls only itself.
class H2Session : public net::Transport::Handler {
 public:
  H2Session(const H2Session&) = delete;
  H2Session& operator=(const H2Session&) = delete;

  nghttp2_session* handle() const { return handle_.get(); }
  void want_write() { transport_.want_write(); }
  bool peer_is_leaving() const { return peer_is_leaving_; }
  virtual uint32_t code_for_reset() const = 0;

 protected:
  enum class Role { kClient, kServer };

  H2Session(Role role, net::Loop& loop, net::Transport& transport,
            std::initializer_list<nghttp2_settings_entry> settings);
  ~H2Session() = default;

  // nghttp2's callbacks. `stream` is null for the connection, or a stream that is not open.
  virtual void on_frame_start(const nghttp2_frame_hd& /*header*/) {}
  virtual void on_head_start(const nghttp2_frame& /*frame*/) {}
  // False resets the stream.
  virtual bool on_field(std::string_view name, std::string_view value) = 0;
  // The stream has a handler.
  virtual void on_data(H2Stream& stream, std::string_view bytes) {
    stream.handler()->on_data(bytes);
  }
  virtual void on_frame(const nghttp2_frame& frame, H2Stream* stream) = 0;
  virtual void on_frame_sending(const nghttp2_frame& /*frame*/) {}
  virtual void on_frame_sent(const nghttp2_frame& /*frame*/) {}
  virtual void on_invalid_frame(H2Stream* stream) = 0;
  virtual void on_stream_closed(H2Stream& stream, uint32_t error_code) = 0;
  // Both peers are done with the connection, or nghttp2 has given up on it.
  virtual void on_session_over(bool broken) = 0;

  void on_bytes(std::string_view bytes) override;
  void on_writable() override;

  H2Stream& add_stream(int32_t id);
  H2Stream* find_stream(int32_t id) const;
  // Closes every stream, and never runs nghttp2 again. Safe inside its callbacks.
  void abandon();
  bool is_live() const { return live_; }
  // Keeps a field in incoming_, unless it is framing or hop-by-hop.
  void keep_field(const Field& field);

  net::Loop& loop_;
  net::Transport& transport_;
  OwnerSet<H2Stream> streams_;
  Head incoming_;  // header blocks cannot interleave, so one is enough
  size_t data_bytes_sent_ = 0;
  bool sent_error_ = false;

 private:
  struct Callbacks;

  void close_stream(H2Stream& stream, uint32_t error_code);

  tls::Handle<nghttp2_session, nghttp2_session_del> handle_;
  std::string literals_;  // of the HEADERS frame that nghttp2 returns next
  bool live_ = true;
  bool peer_is_leaving_ = false;
};

}  // namespace kubefront::http
