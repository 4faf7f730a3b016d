#include "proxy/server/handshake_session.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "proxy/base/log.h"
#include "proxy/kube/replies.h"
#include "proxy/net/socket.h"
#include "proxy/server/handshake_queue.h"
#include "tls/peer.h"

namespace kubefront::server {

using config::Limit;

HandshakeSession::HandshakeSession(Session::Owner& worker, HandshakeQueue& queue, Descriptor socket,
                                   PermitPtr permit)
    : Session(worker, std::move(permit)),
      queue_(queue),
      socket_(std::move(socket)),
      readable_(worker.loop(), socket_.get(), net::Readiness::For::kReading,
                Callback::to<&HandshakeSession::on_readable>(this)),
      evict_(worker.loop(), Callback::to<&HandshakeSession::make_way>(this)) {
  evict_.arm();
  queue_.add(*this);
}

void HandshakeSession::start(const std::string& peer_ip) {
  if (!worker_.config().may_send_proxy_header(peer_ip)) return settle_address(peer_ip);
  sender_ = peer_ip;
  on_readable();
}

void HandshakeSession::on_readable() {
  if (sender_) return read_proxy_header();
  char first = 0;
  const ssize_t count = recv(socket_.get(), &first, 1, MSG_PEEK);
  if (count < 0 && net::would_block(errno)) return readable_.enable(true);
  if (count <= 0) return close();
  readable_.enable(false);
  const bool is_text = first >= 'A' && first <= 'Z';
  is_text ? answer_plain_http() : queue_.wait_for_turn(*this, false);
}

void HandshakeSession::read_proxy_header() {
  using Result = net::ProxyHeader::Result;
  const std::optional<net::ProxyHeader> header = proxy_header_.read(socket_.get());
  if (!header) return close();
  if (header->result == Result::kInvalid) {
    log::warning("refused a malformed PROXY header", {{"client", *sender_}});
    return refuse(Limit::kMalformed);
  }
  if (header->result == Result::kIncomplete) return readable_.enable(true);
  const std::string ip = header->source_ip.empty() ? *sender_ : header->source_ip;
  sender_.reset();
  settle_address(ip);
}

void HandshakeSession::settle_address(const std::string& ip) {
  const config::Config& config = worker_.config();
  if (!permit_->assign_address(ip, config.limits.connections_per_address)) {
    log::warning("refused a connection: limits.connections_per_address is reached",
                 {{"client", ip}});
    return refuse(Limit::kConnectionsPerAddress);
  }
  if (config.mode == config::Mode::kTerminate) return on_readable();
  leave();
  worker_.pass_through(std::move(socket_), std::move(permit_));
}

void HandshakeSession::answer_plain_http() {
  std::array<char, 8192> request{};
  recv(socket_.get(), request.data(), request.size(), 0);  // unread bytes would cause a reset
  const bool is_proxy_header = std::string_view(request.data(), 6) == "PROXY ";
  if (is_proxy_header) {
    log::warning("refused a PROXY header from an address that is not in proxy_protocol_from",
                 {{"client", permit_->ip()}});
  }
  const std::string body = kube::status_body(
      400, "kubefront: this port speaks TLS, and got plain HTTP; use https:// in the URL");
  const std::string reply = fmt::format(
      "HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\ncontent-length: {}\r\n"
      "connection: close\r\n\r\n{}",
      body.size(), body);
  if (!is_proxy_header) send(socket_.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  refuse(Limit::kMalformed);
}

void HandshakeSession::shake_hands() {
  if (!transport_) {
    transport_ = std::make_unique<net::Transport>(
        worker_.loop(), std::move(socket_),
        std::make_unique<tls::Engine>(*worker_.pipeline().keyring().serving), &worker_.memory());
    transport_->set_handler(*this);
  }
  last_step_ = worker_.loop().now();
  transport_->pause_reading(false);
  transport_->read_now();
  if (transport_) transport_->pause_reading(true);  // so that the next flight waits its turn too
}

void HandshakeSession::on_input_waiting() {
  queue_.wait_for_turn(*this, true);
}

// It is judged here, so that no stranger reaches the main thread.
void HandshakeSession::admit_peer() {
  const std::string problem = tls::why_no_peer(
      *worker_.pipeline().keyring().pki, transport_->tls()->presented_chain(), tls::unix_now());
  if (!problem.empty()) {
    log::warning("refused a connection that claims to be a peer's",
                 {{"client", permit_->ip()}, {"cause", problem}});
    return refuse(Limit::kMalformed);
  }
  leave();
  worker_.link_peer(transport_->release(), permit_->ip());
}

void HandshakeSession::on_secured() {
  if (transport_->tls()->chose_peer_protocol()) return admit_peer();
  leave();
  worker_.terminate(std::move(transport_), std::move(permit_));
}

void HandshakeSession::on_error(int error, std::string_view reason) {
  if (error == 0)
    log::info("a client's TLS handshake failed", {{"client", permit_->ip()}, {"cause", reason}});
  transport_->tls()->failed_on_chain_size() ? refuse(Limit::kCertificateChainBytes) : close();
}

void HandshakeSession::check_deadlines() {
  if (worker_.loop().now() - started_at_ > worker_.config().timeouts.handshake)
    refuse(Limit::kHandshakeTimeout);
}

// Time in our own queue is not held against it.
Session::Usage HandshakeSession::usage() {
  const TimePoint now = worker_.loop().now();
  const TimePoint new_until =
      (ListHook<InHandshakeQueue>::is_linked() ? now : last_step_) + kTimeForAStep;
  const size_t bytes = transport_ ? transport_->memory().held() : 0;
  // What a large chain adds is not excused, or a flood of new ones would put the blame on others.
  return {.payer = Payer::stranger_at(ip()),
          .bytes = bytes,
          .moving_bytes = now < new_until ? std::min(bytes, tls::Engine::kHandshakeState) : 0,
          .new_until = new_until};
}

void HandshakeSession::make_way() {
  log::warning("closed the oldest unfinished handshake: limits.handshakes is reached");
  refuse(Limit::kHandshakes);
}

void HandshakeSession::refuse(Limit limit) {
  count_refusal(limit);
  close();
}

void HandshakeSession::close() {
  leave();
  if (transport_) transport_->close();
  socket_.close();
}

void HandshakeSession::leave() {
  queue_.remove(*this);
  evict_.cancel();
  readable_.enable(false);
  worker_.remove(*this);
}

}  // namespace kubefront::server
