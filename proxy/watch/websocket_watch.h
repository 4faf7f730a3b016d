#pragma once

#include "proxy/exchange/upgraded_stream.h"
#include "proxy/http/websocket_frames.h"

namespace kubefront::watch {

// A watch over WebSocket. It is not resumed, but it leaves a backend whenever other watches do. It
// then ends as at its timeout, between two events, and its client watches again.
class WebSocketWatch final : public exchange::UpgradedStream, private route::Paced {
 public:
  WebSocketWatch(exchange::Attempt& answered, exchange::Downstream& client);

  void start();

 private:
  void on_eviction(upstream::MoveReason reason) override;
  void on_turn() override;
  void on_failure(http::Failure failure) override;
  void on_backend_bytes(std::string_view bytes);
  bool should_leave() const;

  http::WebSocketFrames frames_;
  net::Timer cut_off_;
  bool is_ending_ = false;
};

}  // namespace kubefront::watch
