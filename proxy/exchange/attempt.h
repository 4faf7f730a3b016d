#pragma once

#include "proxy/route/route.h"

namespace kubefront::exchange {

// The upstream half of a request: one try at a time, on one backend.
class Attempt final : private upstream::ActiveRequest,
                      private upstream::PendingRequest,
                      private http::StreamHandler {
 public:
  class Listener {
   public:
    // A connection has room: call send_head() now.
    virtual void on_stream() {}
    virtual void on_request_drained() {}
    virtual void on_response_head(http::Head& /*head*/, bool /*end*/) {}
    virtual void on_response_data(std::string_view /*bytes*/) {}
    virtual void on_response_end() {}
    virtual void on_attempt_failed(http::Failure failure) = 0;
    virtual void on_eviction(upstream::MoveReason /*reason*/) {}

   protected:
    ~Listener() = default;
  };

  Attempt(route::Route& route, Listener& listener) : route_(route), listener_(listener) {}
  Attempt(Attempt& answered, Listener& listener);
  ~Attempt() override { cancel(); }

  // Takes the stream of one that has had its response head, and leaves that one cancelled.
  void take_over(Attempt& answered);
  // Cancels the one before. May call on_stream() at once.
  void begin(upstream::Host& host);
  // With the caller's identity. `target` replaces the client's, unless it is empty.
  void send_head(std::string_view target);
  void cancel();
  // Lets the backend replace the response bytes that are no longer queued for the client.
  void grant_all_but(size_t queued);

  // Set from begin() to cancel(), so also while the listener hears of an end or a failure.
  using upstream::ActiveRequest::host;
  route::Route& route() const { return route_; }
  http::Stream* stream() const { return stream_; }
  upstream::PoolKey pool() const { return pool_; }
  TimePoint began_at() const { return began_at_; }
  bool is_waiting() const { return upstream::PendingRequest::is_linked(); }
  // It ended on a connection that the backend had sent GOAWAY on.
  bool met_goaway() const { return met_goaway_; }
  bool could_not_connect() const { return could_not_connect_; }

 private:
  void on_eviction(upstream::MoveReason reason) override { listener_.on_eviction(reason); }
  void on_connection(upstream::UpstreamConnection& connection) override;
  void on_unreachable() override;
  void on_head(http::Head& head, bool end) override;
  void on_data(std::string_view bytes) override;
  void on_end() override;
  void on_drained() override { listener_.on_request_drained(); }
  void on_failure(http::Failure failure) override;

  route::Route& route_;
  Listener& listener_;
  http::Stream* stream_ = nullptr;
  TimePoint began_at_;
  uint32_t ungranted_ = 0;
  upstream::PoolKey pool_;
  bool met_goaway_ = false;
  bool could_not_connect_ = false;
};

}  // namespace kubefront::exchange
