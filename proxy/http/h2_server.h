#pragma once

#include <optional>

#include "proxy/base/rate_limiter.h"
#include "proxy/http/connection.h"
#include "proxy/http/h2_session.h"

namespace kubefront::http {

// Serves HTTP/2. nghttp2 refuses what would change its meaning as HTTP/1.1; this adds the limits.
class H2Server final : public ServerConnection, private H2Session {
 public:
  H2Server(net::Loop& loop, net::Transport& transport, const ServerLimits& limits, Owner& owner);

  void drain() override;
  void close() override;
  void check_deadlines() override;
  size_t open_streams() const override { return streams_.size(); }

 private:
  enum class State : uint8_t {
    kServing,
    kWarned,    // a first GOAWAY is out, which refuses nothing that is on the wire
    kDraining,  // so is the final one
    kEnding,
    kClosed,
  };

  uint32_t code_for_reset() const override { return NGHTTP2_INTERNAL_ERROR; }
  void on_frame_start(const nghttp2_frame_hd& header) override;
  void on_head_start(const nghttp2_frame& frame) override;
  bool on_field(std::string_view name, std::string_view value) override;
  void on_frame(const nghttp2_frame& frame, H2Stream* stream) override;
  void on_frame_sending(const nghttp2_frame& frame) override;
  void on_frame_sent(const nghttp2_frame& frame) override;
  void on_invalid_frame(H2Stream* stream) override;
  void on_stream_closed(H2Stream& stream, uint32_t error_code) override;
  void on_session_over(bool broken) override;

  void on_bytes(std::string_view bytes) override;
  void on_end_of_input(bool clean) override;
  void on_writable() override;
  void on_error(int error, std::string_view reason) override;

  bool does_no_work(const nghttp2_frame_hd& header);
  void start_request(H2Stream& stream, bool end);
  void update_charge();
  bool has_unread_response();
  void stop_answered_uploads();
  void send_final_goaway();
  void cut_off(Violation violation);
  void enter(State state);

  const ServerLimits& limits_;
  Owner& owner_;
  net::Task close_soon_{Callback::to<&H2Server::close>(this)};
  RateLimiter resets_;
  RateLimiter control_frames_;
  TimePoint since_;  // of the state, or of having no stream
  std::optional<TimePoint> head_since_;
  MemoryCharge charge_{transport_.memory()};
  size_t head_bytes_ = 0;  // as limits.header_bytes counts them
  size_t head_wire_bytes_ = 0;
  size_t continuations_ = 0;
  int32_t highest_id_ = 0;
  int32_t large_head_id_ = 0;  // a request whose head needs several frames, until it is whole
  uint32_t parting_code_ = NGHTTP2_NO_ERROR;
  State state_ = State::kServing;
  bool expects_continue_ = false;
  bool answered_early_ = false;  // some stream may have its response and still be uploading
};

}  // namespace kubefront::http
