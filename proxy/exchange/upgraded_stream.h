#pragma once

#include "proxy/exchange/downstream.h"

namespace kubefront::exchange {

// exec, attach and port-forward. It exists only after a 101: earlier, the client would hold a raw
// connection that carries our certificate.
class UpgradedStream : public http::StreamHandler, private Attempt::Listener {
 public:
  UpgradedStream(Attempt& answered, Downstream& client)
      : attempt_(answered, *this), client_(client) {}

  void start(net::Tunnel::Tap tap = {}) {
    const std::optional<net::Tunnel::End> client = client_.stream().take_over();
    const std::optional<net::Tunnel::End> backend = attempt_.stream()->take_over();
    if (!client || !backend) return client_.abort();
    tunnel_.emplace(attempt_.route().cluster().loop(), *client, *backend,
                    std::bind_front(&Downstream::count_bytes, &client_),
                    Callback::to<&Downstream::abort>(&client_), std::move(tap));
  }

 protected:
  void on_attempt_failed(http::Failure /*failure*/) override { client_.abort(); }
  void on_failure(http::Failure /*failure*/) override {
    if (tunnel_) tunnel_->stop();
    attempt_.cancel();
  }

  Attempt attempt_;
  Downstream& client_;
  std::optional<net::Tunnel> tunnel_;
};

}  // namespace kubefront::exchange
