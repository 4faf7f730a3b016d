#include "proxy/exchange/upgrade_exchange.h"

namespace kubefront::exchange {

void UpgradeExchange::on_response_head(http::Head& head, bool end) {
  if (head.status != 101) return Exchange::on_response_head(head, end);
  forward_head(head, false);
  const std::optional<net::Tunnel::End> client = client_->take_over();
  const std::optional<net::Tunnel::End> backend = attempt_.stream()->take_over();
  if (!client || !backend) return abort();
  tunnel_.emplace(context_.loop, *client, *backend, Callback::to<&UpgradeExchange::abort>(this));
}

void UpgradeExchange::finish() {
  if (tunnel_) tunnel_->stop();
  Exchange::finish();
}

}  // namespace kubefront::exchange
