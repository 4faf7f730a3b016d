#pragma once

#include <functional>

#include "proxy/base/owner_set.h"
#include "proxy/request/request_info.h"
#include "proxy/upstream/host.h"

namespace kubefront::naming {

// One SelfSubjectReview, sent with the token of a client's request.
class Review final : public http::StreamHandler,
                     public SetMember,
                     private upstream::ActiveRequest,
                     private upstream::PendingRequest {
 public:
  // Called once. The status is 0 if no whole answer came.
  using Done = std::function<void(Review&, int status, std::string_view body)>;

  Review(net::Loop& loop, const request::RequestInfo& request, Done done);
  ~Review() override { cancel(); }

  void start(upstream::Host& host);
  // `done` is not called.
  void cancel();

 private:
  void on_eviction(upstream::MoveReason reason) override;
  void on_connection(upstream::UpstreamConnection& connection) override;
  void on_unreachable() override { give_up(); }
  void on_head(http::Head& head, bool /*end*/) override { status_ = head.status; }
  void on_data(std::string_view bytes) override;
  void on_end() override;
  void on_failure(http::Failure failure) override;

  void give_up();

  http::Head head_;
  Done done_;
  net::Timer deadline_;
  http::Stream* stream_ = nullptr;
  std::string body_;
  int status_ = 0;
};

}  // namespace kubefront::naming
