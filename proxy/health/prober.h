#pragma once

#include <functional>
#include <string>

#include "proxy/health/health.h"
#include "proxy/health/round_trip.h"
#include "proxy/upstream/upstream_connection.h"

namespace kubefront::health {

using upstream::UpstreamConnection;

// Gathers the evidence on one backend, over connections that carry nothing else: PINGs, the
// health check, and the version.
class Prober final : private UpstreamConnection::Owner, private http::StreamHandler {
 public:
  using Listener = std::function<void(const ProbeResult&)>;

  // `on_break` is called when a connection breaks as it would if the process had ended.
  Prober(upstream::Connector& connector, std::shared_ptr<upstream::Backend> backend,
         Listener listener, std::function<void()> on_break);

  // Does nothing while a check runs.
  void check();
  // Dials first if it must.
  void ping();
  // Drops the connections, and any running check with them.
  void disconnect();

  // It spoke HTTP/2 last, so silence means something.
  bool expects_answers() const { return pingable_; }
  const RoundTrip& round_trip() const { return round_trip_; }
  const std::string& version() const { return version_; }
  // Goes up whenever the backend's process may have ended, however briefly its port was closed.
  uint32_t run() const { return run_; }

 private:
  enum class Step : uint8_t { kIdle, kHealth, kFallback, kVersion };

  void on_connection_capacity(UpstreamConnection& connection) override;
  void on_connection_goaway(UpstreamConnection& connection) override;
  void on_connection_pong() override { round_trip_.note_pong(connector_.loop().now()); }
  void on_connection_closed(UpstreamConnection& connection, int error,
                            std::string_view reason) override;

  void on_head(http::Head& head, bool /*end*/) override { status_ = head.status; }
  void on_data(std::string_view bytes) override;
  void on_end() override;
  void on_failure(http::Failure failure) override;

  UpstreamConnection& dial(UpstreamConnection*& slot, bool offer_http2);
  void send_request();
  void on_timeout();
  void finish_unanswered(std::string detail);
  void finish(const ProbeResult& result);
  void cancel_request();
  void note_loss();

  upstream::Connector& connector_;
  std::shared_ptr<upstream::Backend> backend_;
  Listener listener_;
  std::function<void()> on_break_;
  OwnerSet<UpstreamConnection> connections_;
  UpstreamConnection* main_ = nullptr;
  UpstreamConnection* anonymous_ =
      nullptr;  // HTTP/1.1, since over HTTP/2 each anonymous probe earns a GOAWAY
  http::Stream* stream_ = nullptr;
  net::Task send_soon_;
  net::Task ping_soon_;
  net::Timer timeout_;
  Step step_ = Step::kIdle;
  int status_ = 0;
  std::string body_;
  ProbeResult health_;  // kept while the version is fetched
  RoundTrip round_trip_;
  std::string version_;
  TimePoint version_due_ = kLongAgo;
  TimePoint goaway_at_ = kLongAgo;
  uint32_t run_ = 0;
  bool is_in_touch_ = false;  // a connection has been made in this run
  bool pingable_ = false;
};

}  // namespace kubefront::health
