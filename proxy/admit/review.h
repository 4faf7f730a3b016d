#pragma once

#include <functional>
#include <string>

#include "proxy/admit/shared.h"
#include "proxy/base/owner_set.h"
#include "proxy/request/request_info.h"
#include "proxy/route/cluster_view.h"

namespace kubefront::admit {

enum class ReviewResult : uint8_t { kNamed, kRefused, kFailed, kPostponed, kCount };

inline std::string_view to_string(ReviewResult result) {
  return name_of(result, "named", "refused", "failed", "postponed");
}

inline const MetricBy<ReviewResult> kReviews(
    "result", {"token_reviews_total", "/token_reviews",
               "SelfSubjectReviews that were sent to name tokens, or put off."});

// Asks the apiservers whose the token of one request is, with that token, and records the finding
// in the TokenTable. It outlives the request if its owner lets it.
//
// A SelfSubjectReview tells all, but admission webhooks may deny or delay it. So two questions that
// meet no webhook follow it. The cluster's issuer shows whether a service account is its own. And
// the authorizer names the user, though not the groups, when it refuses a path.
class Review final : public http::StreamHandler,
                     public SetMember,
                     private upstream::ActiveRequest,
                     private upstream::PendingRequest {
 public:
  // Called once, on a later turn.
  using Done = std::function<void(Review&, request::Naming)>;

  // `turn` is inside Shared::reviews.
  Review(route::ClusterView& cluster, Shared& shared, const request::RequestInfo& request,
         std::unique_ptr<TokenTurn> turn, Done done);
  ~Review() override { cancel(); }

 private:
  enum class Question : uint8_t { kSelfReview, kIssuer, kRefusal };

  void ask(upstream::Host* host);
  request::UserPtr user_in_answer() const;
  void ask_next_question(upstream::Host* host);
  void ask_another_backend();
  void on_timeout();
  void finish(request::Naming naming, request::UserPtr user = nullptr);
  void cancel();

  void on_eviction(upstream::MoveReason reason) override;
  void on_connection(upstream::UpstreamConnection& connection) override;
  void on_unreachable() override { ask_another_backend(); }
  void on_head(http::Head& head, bool end) override;
  void on_data(std::string_view bytes) override;
  void on_end() override;
  void on_failure(http::Failure failure) override;

  route::ClusterView& cluster_;
  Shared& shared_;
  const request::PrincipalPtr principal_;
  const std::string token_;
  const std::string client_ip_;
  std::unique_ptr<TokenTurn> turn_;
  Done done_;
  net::Timer deadline_;
  Question question_ = Question::kSelfReview;
  uint64_t tried_ = 0;
  http::Stream* stream_ = nullptr;
  http::Head answer_;
  std::string body_;
};

}  // namespace kubefront::admit
