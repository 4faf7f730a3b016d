#include "proxy/upstream/upstream_connection.h"

#include <cerrno>

#include "proxy/base/log.h"
#include "proxy/net/socket.h"

namespace kubefront::upstream {

UpstreamConnection::UpstreamConnection(Connector& connector, std::shared_ptr<Backend> backend,
                                       Credential credential, bool offer_http2, Owner& owner)
    : connector_(connector),
      backend_(std::move(backend)),
      owner_(owner),
      dial_(connector.dial(*backend_, credential, offer_http2, *this)),
      dial_timer_(connector.loop(), Callback::to<&UpstreamConnection::on_dial_timeout>(this)),
      last_heard_(connector.loop().now()),
      last_used_(last_heard_) {
  dial_timer_.start(connector.config().timeouts.connect);
}

void UpstreamConnection::on_dial_timeout() {
  on_dial_failed(ETIMEDOUT, net::describe_error(ETIMEDOUT));
}

void UpstreamConnection::on_dial_failed(int error, std::string_view reason) {
  error_ = error;
  close(reason);
}

void UpstreamConnection::on_connected(http::ClientConnection& connection) {
  http_ = &connection;
  log::debug("connected to a backend",
             {{"backend", backend_->label()}, {"protocol", multiplexed() ? "h2" : "http/1.1"}});
  on_heard();
  on_capacity();
}

void UpstreamConnection::on_capacity() {
  if (!has_spare_stream()) return;
  if (!established_) dial_timer_.stop();
  owner_.on_connection_capacity(*this);
  established_ = true;
}

void UpstreamConnection::on_heard() {
  last_heard_ = connector_.loop().now();
  pinged_at_.reset();
  backend_->note_heard(last_heard_);
}

http::Stream& UpstreamConnection::open_stream(http::StreamHandler& handler) {
  last_used_ = connector_.loop().now();
  return http_->open_stream(handler);
}

void UpstreamConnection::ping() {
  if (http_ != nullptr) http_->ping();
}

void UpstreamConnection::retire() {
  if (established_) {
    http_->retire();
  } else {
    on_dial_failed(ECANCELED, "retired");
  }
}

void UpstreamConnection::check_liveness(Duration max_idle) {
  if (!established_) return;
  const TimePoint now = connector_.loop().now();
  const Duration keepalive = connector_.config().timeouts.keepalive;
  if (http_->open_streams() > 0) last_used_ = now;
  if (now - last_used_ > max_idle) return close("idle");
  if (!multiplexed() || now - last_heard_ < keepalive) return on_capacity();
  if (!pinged_at_) {
    pinged_at_ = now;
    ping();
  } else if (now - *pinged_at_ >
             std::max<Duration>(keepalive, connector_.config().health.dead_after)) {
    close("it does not answer a PING");
  }
}

void UpstreamConnection::close(std::string_view reason) {
  http_ != nullptr ? http_->close(reason) : on_closed(reason);
}

void UpstreamConnection::on_closed(std::string_view reason) {
  if (std::exchange(closed_, true)) return;
  dial_timer_.stop();
  unlink();
  dial_->cancel();
  log::debug("a backend connection closed", {{"backend", backend_->label()}, {"cause", reason}});
  owner_.on_connection_closed(*this, error_, reason);
}

}  // namespace kubefront::upstream
