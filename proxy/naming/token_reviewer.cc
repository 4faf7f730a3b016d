#include "proxy/naming/token_reviewer.h"

#include "proxy/kube/replies.h"

namespace kubefront::naming {
namespace {

using Turn = request::TokenNames::Turn;

constexpr size_t kMaxOpenReviews = 16;
constexpr Duration kRetryAfterFailure = 2s;
constexpr Duration kRetryAfterRefusal = 10min;

}  // namespace

bool TokenReviewer::try_to_name(const request::RequestInfo& request) {
  if (!is_enabled() || cluster_.is_shutting_down()) return false;
  const request::PrincipalPtr& token = request.caller->principal();
  if (names_.resolve(*token) || !token->is_unnamed_token()) return true;
  const Turn turn = reviews_.size() < kMaxOpenReviews
                        ? names_.begin_review(token->token, cluster_.loop().now())
                        : Turn::kLater;
  if (turn == Turn::kNotNeeded) return true;
  if (turn == Turn::kLater) {
    results_.add(ReviewResult::kPostponed);
    return false;
  }
  upstream::Host* host = cluster_.pick({});
  if (host == nullptr) {
    conclude(*token, 0, {});
    return false;
  }
  const auto done = [this, token](Review& review, int status, std::string_view body) {
    conclude(*token, status, body);
    cluster_.loop().dispose(reviews_.take(review));
  };
  reviews_.add(std::make_unique<Review>(cluster_.loop(), request, done)).start(*host);
  return true;
}

ReviewResult TokenReviewer::conclude(request::Principal& token, int status, std::string_view body,
                                     bool was_awaited) {
  const auto info = status / 100 == 2 ? kube::parse_self_review(body) : std::nullopt;
  ReviewResult result = ReviewResult::kNamed;
  if (info) {
    token.user =
        std::allocate_shared<request::User>(std::pmr::polymorphic_allocator<>(long_lived_memory()),
                                            info->name, info->groups, long_lived_memory());
  } else if (status == 0 || status == 429 || status >= 500) {
    result = ReviewResult::kFailed;
  } else {
    result = ReviewResult::kRefused;
    // A token that has lapsed is its client's affair.
    (status == 401 ? log::debug : log::warning)(
        "the apiserver refused a SelfSubjectReview, so a token stays unnamed (review_tokens)",
        {{"status", std::to_string(status)}, {"claimed_user", token.claim}});
  }
  results_.add(result);
  // A token that no apiserver has accepted yet may become valid, and must then meet the rules.
  const bool may_change = result == ReviewResult::kFailed || (was_awaited && status == 401);
  const bool refused = result == ReviewResult::kRefused && !may_change;
  names_.end_review(token.token, token.user,
                    cluster_.loop().now() + (refused ? kRetryAfterRefusal : 0s) +
                        (result == ReviewResult::kFailed ? kRetryAfterFailure : 0s),
                    refused);
  return result;
}

}  // namespace kubefront::naming
