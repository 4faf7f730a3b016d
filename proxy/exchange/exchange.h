#pragma once

#include <memory>

#include "proxy/exchange/attempt.h"
#include "proxy/exchange/caller.h"
#include "proxy/exchange/request_body.h"
#include "proxy/exchange/retry_policy.h"
#include "proxy/kube/request_class.h"

namespace kubefront::exchange {

struct Request {
  Context& context;
  Caller& caller;
  http::Stream& client;
  http::Head& head;  // moved from
  kube::RequestClass kind;
  bool end;
};

// Joins one client stream to one upstream attempt at a time, and tries another backend when the
// evidence allows. Its client's stream owns it.
class Exchange : public http::StreamHandler,
                 protected Attempt::Listener,
                 private Turnstile::Visitor {
 public:
  explicit Exchange(const Request& request);

  void start();

  // The client's side.
  void on_data(std::string_view bytes) override;
  void on_end() override;
  void on_drained() override;
  void on_failure(http::Failure failure) override;
  void on_half_close() override;

 protected:
  void on_stream(http::Stream& upstream) override;
  void on_request_drained() override;
  void on_response_head(http::Head& head, bool end) override;
  void on_response_data(std::string_view bytes) override;
  void on_response_end() override;
  void on_attempt_failed(http::Failure failure) override;
  void on_eviction(observe::MoveReason reason) override;

  virtual void on_timer();
  // Lets go of both sides. The exchange does nothing after it.
  virtual void finish();

  upstream::Wish wish() const;
  // False if no backend is left.
  bool dispatch(const upstream::Wish& wish);
  void send_request(http::Stream& upstream, const http::Head& head);
  // What any response head teaches about the token and the backend.
  void learn_from(const http::Head& head);
  void forward_head(const http::Head& head, bool end);
  void end_response();
  void abort();
  bool is_replayable() const;

  Context& context_;
  Caller& caller_;
  http::Stream* client_;  // null once finished
  http::Head request_;
  RequestBody body_;
  Attempt attempt_;
  net::Timer timer_;
  TimePoint started_;
  TimePoint last_progress_;
  uint64_t tried_ = 0;
  kube::RequestClass kind_;
  upstream::Credential credential_;
  bool head_forwarded_ = false;

 private:
  // A response that the client has not seen yet, so that a failure costs nothing.
  struct Held {
    http::Head head;
    ByteQueue body;
    TimePoint since;
  };
  struct AccessRecord {
    int status = 0;
    std::string backend;
    std::string audit_id;
  };

  void on_admitted() override;
  upstream::LaneId lane();
  ptrdiff_t large_head_bytes() const;
  upstream::Work work() const;
  std::string_view user() const;
  bool may_be_shutdown_reply(const http::Head& head) const;
  void release_held(bool end);
  void retry(observe::RetryReason reason);
  bool within_retry_budget();
  void give_up();
  void reply(const Verdict& verdict);
  void count_response(int status, observe::BackendStats& stats);
  void write_access_log();

  uint8_t second_chances_ = 3;
  bool saw_bad_response_ = false;
  uint64_t token_ = 0;
  std::unique_ptr<Held> held_;
  std::unique_ptr<AccessRecord> access_;  // only while the access log is on
};

}  // namespace kubefront::exchange
