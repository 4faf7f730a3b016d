#pragma once

#include "proxy/exchange/downstream.h"
#include "proxy/exchange/held_response.h"
#include "proxy/exchange/request_body.h"
#include "proxy/exchange/retry_state.h"

namespace kubefront::exchange {

// Joins one client stream to one attempt at a time. It exists from the request's arrival, so that
// the body is kept while admission holds the request.
class Exchange final : public http::StreamHandler, private Attempt::Listener {
 public:
  Exchange(route::Route& route, RetryBudget& budget, Downstream& client);

  // `target` replaces the client's, unless it is empty.
  void start(upstream::Host& host, std::string target);

 private:
  // The client's side.
  void on_data(std::string_view bytes) override;
  void on_end() override;
  void on_drained() override { attempt_.grant_all_but(client_.stream().queued()); }
  void on_failure(http::Failure failure) override;

  // The backend's side.
  void on_stream() override;
  void on_request_drained() override;
  void on_response_head(http::Head& head, bool end) override;
  void on_response_data(std::string_view bytes) override;
  void on_response_end() override;
  void on_attempt_failed(http::Failure failure) override;
  void on_eviction(upstream::MoveReason reason) override;

  void forward_head(const http::Head& head, bool end);
  void release_held();
  void retry(RetryReason reason);
  void resend(upstream::Host& host);
  void check_deadlines();
  void note_progress() { last_progress_ = loop_.now(); }

  net::Loop& loop_;
  const config::Timeouts& timeouts_;
  const request::RequestInfo& request_;
  Downstream& client_;
  std::string target_;
  RequestBody body_;
  Attempt attempt_;
  RetryState retry_;
  std::optional<HeldResponse> held_;
  net::Timer deadline_check_;
  TimePoint last_progress_;
  bool head_forwarded_ = false;
};

}  // namespace kubefront::exchange
