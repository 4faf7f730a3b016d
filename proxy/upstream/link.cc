#include "proxy/upstream/link.h"

#include <cerrno>

#include "proxy/net/socket.h"

namespace kubefront::upstream {

Link::Link(const Environment& environment, std::shared_ptr<Backend> backend, Credential credential,
           bool offer_http2, Owner& owner)
    : environment_(environment),
      backend_(std::move(backend)),
      owner_(owner),
      dial_timer_(environment.loop, Callback::to<&Link::on_dial_over>(this)),
      last_heard_(environment.loop.now()),
      last_used_(last_heard_) {
  Descriptor socket = net::start_connect(backend_->address(), error_);
  dial_timer_.start(socket ? environment.config.timeouts.connect : 0ms);
  if (!socket) return;
  net::tune(socket.get(), environment.config.timeouts.keepalive);
  transport_.emplace(
      environment.loop, std::move(socket),
      std::make_unique<tls::Engine>(environment.tls->context(credential),
                                    offer_http2 ? tls::kOfferBoth : tls::kOfferHttp1));
  transport_->set_handler(*this);
  transport_->start_tls_client();
}

void Link::on_dial_over() {
  if (error_ == 0) error_ = ETIMEDOUT;
  close(net::describe_error(error_));
}

void Link::on_secured() {
  on_heard();
  connection_ = http::speak(environment_.loop, *transport_, *this);
  on_capacity();
}

void Link::on_end_of_input(bool /*clean*/) {
  close("it closed the connection during the TLS handshake");
}

void Link::on_error(int error, std::string_view reason) {
  error_ = error;
  if (error != 0) return close(reason);
  if (!reason.ends_with("mismatch")) return close("TLS: " + std::string(reason));
  close("TLS: its certificate does not name " + environment_.config.backend_server_name +
        " (backend_server_name)");
}

void Link::on_capacity() {
  if (!has_spare_stream()) return;
  if (!established_) dial_timer_.stop();
  owner_.on_link_capacity(*this);
  established_ = true;
}

void Link::on_heard() {
  last_heard_ = environment_.loop.now();
  pinged_at_.reset();
  backend_->note_heard(last_heard_);
}

http::Stream& Link::open_stream(http::StreamHandler& handler) {
  last_used_ = environment_.loop.now();
  return connection_->open_stream(handler);
}

void Link::ping() {
  if (connection_) connection_->ping();
}

void Link::retire() {
  if (established_) {
    connection_->retire();
  } else {
    error_ = ECANCELED;
    close("retired");
  }
}

void Link::check_liveness(Duration max_idle) {
  if (!established_) return;
  const TimePoint now = environment_.loop.now();
  const Duration keepalive = environment_.config.timeouts.keepalive;
  if (connection_->open_streams() > 0) last_used_ = now;
  if (now - last_used_ > max_idle) return close("idle");
  if (!multiplexed() || now - last_heard_ < keepalive) return on_capacity();
  if (!pinged_at_) {
    pinged_at_ = now;
    ping();
  } else if (now - *pinged_at_ >
             std::max<Duration>(keepalive, environment_.config.health.dead_after)) {
    close("it does not answer a PING");
  }
}

void Link::close(std::string_view reason) {
  connection_ ? connection_->close(reason) : on_closed(reason);
}

void Link::on_closed(std::string_view reason) {
  if (std::exchange(closed_, true)) return;
  dial_timer_.stop();
  unlink();
  if (transport_) transport_->close();
  owner_.on_link_closed(*this, error_, reason);
}

}  // namespace kubefront::upstream
