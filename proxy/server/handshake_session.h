#pragma once

#include <optional>
#include <string>

#include "proxy/net/proxy_protocol.h"
#include "proxy/net/remote_callback.h"
#include "proxy/server/session.h"

namespace kubefront::server {

class HandshakeQueue;
struct ByAge;
struct InHandshakeQueue;

// A connection from its accept to the end of its PROXY header and TLS handshake.
class HandshakeSession final : public Session,
                               public ListHook<ByAge>,
                               public ListHook<InHandshakeQueue>,
                               private net::Transport::Handler {
 public:
  HandshakeSession(Session::Owner& worker, HandshakeQueue& queue, Descriptor socket,
                   PermitPtr permit);

  void start(const std::string& peer_ip);
  // Takes what the client has sent so far.
  void shake_hands();

  void check_deadlines() override;
  int fd() const override { return -1; }
  void close() override;
  Usage usage() override;
  // Any thread may call this, while the session is in the process's Handshakes.
  void evict() const { evict_.post(); }

 private:
  void make_way();
  void refuse(config::Limit limit);
  void on_readable();
  void read_proxy_header();
  void settle_address(const std::string& ip);
  void answer_plain_http();
  void admit_peer();
  void leave();

  void on_input_waiting() override;
  void on_secured() override;
  void on_bytes(std::string_view /*bytes*/) override {}
  void on_end_of_input(bool /*clean*/) override { close(); }
  void on_writable() override {}
  void on_error(int error, std::string_view reason) override;

  HandshakeQueue& queue_;
  Descriptor socket_;  // until the transport has it
  net::Readiness readable_;
  net::RemoteCallback evict_;
  std::unique_ptr<net::Transport> transport_;
  std::optional<std::string> sender_;  // while it may send a PROXY header
  net::ProxyHeaderReader proxy_header_;
  TimePoint last_step_ = started_at_;
};

}  // namespace kubefront::server
