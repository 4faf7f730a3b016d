#include "proxy/watch/websocket_watch.h"

#include "proxy/route/steering.h"
#include "proxy/watch/resumable_watch.h"

namespace kubefront::watch {

WebSocketWatch::WebSocketWatch(exchange::Attempt& answered, exchange::Downstream& client)
    : UpgradedStream(answered, client),
      cut_off_(answered.route().cluster().loop(),
               Callback::to<&exchange::Downstream::abort>(&client)) {}

void WebSocketWatch::start() {
  UpgradedStream::start(std::bind_front(&WebSocketWatch::on_backend_bytes, this));
}

void WebSocketWatch::on_backend_bytes(std::string_view bytes) {
  frames_.feed(bytes);
  if ((is_ending_ || bytes.empty()) && frames_.may_close())
    tunnel_->end_with(http::kWebSocketClose);
}

void WebSocketWatch::on_eviction(upstream::MoveReason /*reason*/) {
  if (!is_ending_ && !Paced::is_linked() && should_leave())
    attempt_.route().cluster().pacer().enqueue(*this, route::Urgency::kLeaving);
}

bool WebSocketWatch::should_leave() const {
  const route::ClusterView& cluster = attempt_.route().cluster();
  const upstream::Host& host = *attempt_.host();
  if (host.status().evacuate == upstream::MoveReason::kFrozen && !cluster.is_shutting_down())
    return cluster.has_other_than(host);
  return cluster.is_shutting_down() || host.status().evacuate ||
         route::lags_alone(cluster, host, attempt_.route().request());
}

void WebSocketWatch::on_turn() {
  // For the rest of an event to arrive, and the client to answer.
  constexpr Duration kTimeToClose = 2s;
  if (!should_leave()) return;
  is_ending_ = true;
  attempt_.route().cluster().counts().add(kWatchesEnded);
  cut_off_.start(kTimeToClose);
  on_backend_bytes({});
}

void WebSocketWatch::on_failure(http::Failure failure) {
  Paced::unlink();
  cut_off_.stop();
  UpgradedStream::on_failure(failure);
}

}  // namespace kubefront::watch
