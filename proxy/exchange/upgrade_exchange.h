#pragma once

#include <optional>

#include "proxy/exchange/exchange.h"

namespace kubefront::exchange {

// exec, attach, port-forward and WebSocket watches. It becomes a tunnel only after a 101: earlier,
// the client would hold a raw connection that carries our certificate.
class UpgradeExchange final : public Exchange {
 public:
  using Exchange::Exchange;

 private:
  void on_response_head(http::Head& head, bool end) override;
  void finish() override;

  std::optional<net::Tunnel> tunnel_;
};

}  // namespace kubefront::exchange
