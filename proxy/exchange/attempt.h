#pragma once

#include "proxy/upstream/pool.h"

namespace kubefront::exchange {

// The upstream half of an exchange: one try at a time, on one backend.
class Attempt final : private upstream::Claim,
                      private upstream::Waiter,
                      private http::StreamHandler {
 public:
  class Listener {
   public:
    // Send the request now.
    virtual void on_stream(http::Stream& upstream) = 0;
    virtual void on_request_drained() = 0;
    virtual void on_response_head(http::Head& head, bool end) = 0;
    virtual void on_response_data(std::string_view bytes) = 0;
    virtual void on_response_end() = 0;
    virtual void on_attempt_failed(http::Failure failure) = 0;
    virtual void on_eviction(observe::MoveReason reason) = 0;

   protected:
    ~Listener() = default;
  };

  explicit Attempt(Listener& listener) : listener_(listener) {}
  ~Attempt() override { cancel(); }

  // Cancels the one before. May call on_stream() at once.
  void begin(upstream::Pool& pool, upstream::LaneId lane, upstream::Work work);
  void cancel();
  // Lets the backend replace the response bytes that are no longer queued for the client.
  void grant_all_but(size_t queued);

  // Set from begin() to cancel(), so also while the listener hears of an end or a failure.
  using upstream::Claim::pool;
  http::Stream* stream() const { return stream_; }
  bool is_waiting() const { return upstream::Waiter::is_linked(); }
  // It ended on a connection that the backend had sent GOAWAY on.
  bool met_goaway() const { return met_goaway_; }
  bool could_not_connect() const { return could_not_connect_; }

 private:
  void on_eviction(observe::MoveReason reason) override { listener_.on_eviction(reason); }
  void on_link(upstream::Link& link) override;
  void on_unreachable() override;
  void on_head(http::Head& head, bool end) override { listener_.on_response_head(head, end); }
  void on_data(std::string_view bytes) override;
  void on_end() override;
  void on_drained() override { listener_.on_request_drained(); }
  void on_failure(http::Failure failure) override;

  Listener& listener_;
  http::Stream* stream_ = nullptr;
  uint32_t ungranted_ = 0;
  bool met_goaway_ = false;
  bool could_not_connect_ = false;
};

}  // namespace kubefront::exchange
