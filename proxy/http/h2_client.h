#pragma once

#include "proxy/http/connection.h"
#include "proxy/http/h2_session.h"

namespace kubefront::http {

// Sends many clients' requests over one HTTP/2 connection, never more than the server allows.
class H2Client final : public ClientConnection, private H2Session {
 public:
  H2Client(net::Loop& loop, net::Transport& transport, Owner& owner);

  bool multiplexed() const override { return true; }
  size_t spare_streams() override;
  size_t open_streams() const override { return streams_.size(); }
  Stream& open_stream(StreamHandler& handler) override;
  void retire() override;
  void close(std::string_view reason) override;
  void ping() override;

 private:
  uint32_t code_for_reset() const override { return NGHTTP2_CANCEL; }
  void on_head_start(const nghttp2_frame& frame) override { head_id_ = frame.hd.stream_id; }
  bool on_field(std::string_view name, std::string_view value) override;
  void on_data(H2Stream& stream, std::string_view bytes) override;
  void on_frame(const nghttp2_frame& frame, H2Stream* stream) override;
  void on_invalid_frame(H2Stream* stream) override;
  void on_stream_closed(H2Stream& stream, uint32_t error_code) override;
  void on_session_over(bool broken) override;

  void on_bytes(std::string_view bytes) override;
  void on_writable() override;
  void on_end_of_input(bool clean) override;
  void on_error(int error, std::string_view reason) override;

  Owner& owner_;
  int32_t head_id_ = 0;  // the stream whose fields are arriving
  // A cancelled request keeps its handler in the apiserver for a while, and too many of those make
  // it drop the connection. So each takes up a stream here until this time has caught up with it.
  TimePoint cancelled_until_ = kLongAgo;
  bool has_settings_ = false;
  bool retired_ = false;
  bool awaiting_ping_ = false;
};

}  // namespace kubefront::http
