#pragma once

#include "proxy/server/session.h"

namespace kubefront::server {

// A client whose TLS ends here. Each of its requests goes to the pipeline.
class TerminatedSession final : public Session, private http::ServerConnection::Owner {
 public:
  TerminatedSession(Session::Owner& worker, const http::ServerLimits& limits,
                    std::unique_ptr<net::Transport> transport, PermitPtr permit);

  void check_deadlines() override;
  int fd() const override { return transport_->fd(); }
  void drain() override { connection_->drain(); }
  void close() override { connection_->close(); }
  Usage usage() override;

 private:
  std::unique_ptr<http::StreamHandler> on_request(http::Stream& stream, http::Head&& head,
                                                  bool end) override;
  void on_violation(http::Violation violation, std::string_view detail,
                    http::Stream* answer_on) override;
  void on_closed() override { worker_.remove(*this); }

  std::unique_ptr<net::Transport> transport_;
  pipeline::Client client_;
  std::unique_ptr<http::ServerConnection> connection_;
};

}  // namespace kubefront::server
