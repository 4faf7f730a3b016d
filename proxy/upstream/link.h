#pragma once

#include <memory>
#include <optional>

#include "proxy/base/owner_set.h"
#include "proxy/http/connection.h"
#include "proxy/upstream/backend.h"
#include "proxy/upstream/environment.h"

namespace kubefront::upstream {

// One connection to a backend, from its dial to its close.
class Link final : public net::Disposable,
                   public SetMember,
                   public ListHook<Link>,
                   private net::Transport::Handler,
                   private http::ClientConnection::Owner {
 public:
  class Owner {
   public:
    virtual void on_link_capacity(Link& link) = 0;
    virtual void on_link_goaway(Link& /*link*/) {}
    // `error` is errno, if the dial failed with one. The owner may now dispose of the link.
    virtual void on_link_closed(Link& link, int error, std::string_view reason) = 0;

   protected:
    ~Owner() = default;
  };

  // Calls the owner back only later.
  Link(const Environment& environment, std::shared_ptr<Backend> backend, Credential credential,
       bool offer_http2, Owner& owner);

  // It has been able to carry a request.
  bool established() const { return established_; }
  bool multiplexed() const { return transport_ && transport_->chose_http2(); }
  bool has_spare_stream() { return connection_ && connection_->spare_streams() > 0; }
  http::Stream& open_stream(http::StreamHandler& handler);

  void ping();
  void retire();
  void close(std::string_view reason);
  // Call a few times a second: closes it when it has been idle too long, or is deaf to a PING.
  void check_liveness(Duration max_idle);

 private:
  void on_secured() override;
  void on_bytes(std::string_view /*bytes*/) override {}
  void on_end_of_input(bool clean) override;
  void on_writable() override {}
  void on_error(int error, std::string_view reason) override;

  void on_capacity() override;
  void on_heard() override;
  void on_goaway() override { owner_.on_link_goaway(*this); }
  void on_closed(std::string_view reason) override;

  void on_dial_over();

  const Environment& environment_;
  std::shared_ptr<Backend> backend_;
  Owner& owner_;
  std::optional<net::Transport> transport_;
  std::unique_ptr<http::ClientConnection> connection_;
  net::Timer dial_timer_;
  TimePoint last_heard_;
  TimePoint last_used_;
  std::optional<TimePoint> pinged_at_;
  int error_ = 0;
  bool established_ = false;
  bool closed_ = false;
};

}  // namespace kubefront::upstream
