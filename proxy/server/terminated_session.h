#pragma once

#include "proxy/exchange/caller.h"
#include "proxy/server/session.h"

namespace kubefront::server {

// A client whose TLS ends here. Each of its requests becomes an exchange.
class TerminatedSession final : public Session, private http::ServerConnection::Owner {
 public:
  TerminatedSession(Host& host, const http::ServerLimits& limits,
                    std::unique_ptr<net::Transport> transport, TicketPtr ticket);

  void check_deadlines() override { connection_->check_deadlines(); }
  int fd() const override { return transport_->fd(); }
  void drain() override { connection_->drain(); }
  void close() override { connection_->close(); }
  size_t unread_bytes() override { return connection_->unread_bytes() + caller_.head_bytes(); }

 private:
  std::unique_ptr<http::StreamHandler> on_request(http::Stream& stream, http::Head&& head,
                                                  bool end) override;
  void on_violation(http::Violation violation, std::string_view detail,
                    http::Stream* answer_on) override;
  void on_closed() override { host_.remove(*this); }

  Host& host_;
  TicketPtr ticket_;
  std::unique_ptr<net::Transport> transport_;
  exchange::Caller caller_;
  std::unique_ptr<http::ServerConnection> connection_;
};

}  // namespace kubefront::server
