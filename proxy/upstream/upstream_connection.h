#pragma once

#include <memory>
#include <optional>

#include "proxy/base/owner_set.h"
#include "proxy/upstream/backend.h"
#include "proxy/upstream/connector.h"

namespace kubefront::upstream {

// One connection to a backend, from its dial to its close.
class UpstreamConnection final : public net::Disposable,
                                 public SetMember,
                                 public ListHook<UpstreamConnection>,
                                 private Dial::Handler {
 public:
  class Owner {
   public:
    virtual void on_connection_capacity(UpstreamConnection& connection) = 0;
    virtual void on_connection_goaway(UpstreamConnection& /*connection*/) {}
    virtual void on_connection_pong() {}
    // `error` is errno, if the dial failed with one. The owner may now dispose of the connection.
    virtual void on_connection_closed(UpstreamConnection& connection, int error,
                                      std::string_view reason) = 0;

   protected:
    ~Owner() = default;
  };

  // Calls the owner back only later.
  UpstreamConnection(Connector& connector, std::shared_ptr<Backend> backend, Credential credential,
                     bool offer_http2, Owner& owner);

  Backend& backend() const { return *backend_; }
  // It has been able to carry a request.
  bool established() const { return established_; }
  bool multiplexed() const { return http_ != nullptr && http_->multiplexed(); }
  bool has_spare_stream() { return http_ != nullptr && http_->spare_streams() > 0; }
  http::Stream& open_stream(http::StreamHandler& handler);

  void ping();
  void retire();
  void close(std::string_view reason);
  // Call a few times a second: closes it when it has been idle too long, or does not answer a PING.
  void check_liveness(Duration max_idle);

 private:
  void on_connected(http::ClientConnection& connection) override;
  void on_dial_failed(int error, std::string_view reason) override;
  void on_capacity() override;
  void on_heard() override;
  void on_pong() override { owner_.on_connection_pong(); }
  void on_goaway() override { owner_.on_connection_goaway(*this); }
  void on_closed(std::string_view reason) override;

  void on_dial_timeout();

  Connector& connector_;
  std::shared_ptr<Backend> backend_;
  Owner& owner_;
  std::unique_ptr<Dial> dial_;
  http::ClientConnection* http_ = nullptr;  // once the dial has connected
  net::Timer dial_timer_;
  TimePoint last_heard_;
  TimePoint last_used_;
  std::optional<TimePoint> pinged_at_;
  int error_ = 0;
  bool established_ = false;
  bool closed_ = false;
};

}  // namespace kubefront::upstream
