#include "proxy/admit/reviewer.h"

namespace kubefront::admit {
namespace {

using request::Naming;

// While a rule names a group, a token's groups are asked for again after the first, and no request
// is judged by groups that are older than the second.
constexpr Duration kGroupsRefreshed = 60s;
constexpr Duration kGroupsLast = 90s;

}  // namespace

bool Reviewer::is_due(const request::Principal& token) const {
  if (!is_enabled() || is_settled(token)) return false;
  const Duration age = cluster_.loop().now() - token.asked_at;
  switch (token.naming) {
    case Naming::kNamed: return rules_ && rules_->names_a_group() && age >= kGroupsRefreshed;
    case Naming::kRefused: return age >= (rules_ && rules_->names_someone() ? 15s : 10min);
    case Naming::kFailed: return age >= 2s;
    default: return true;
  }
}

bool Reviewer::try_to_name(const request::RequestInfo& request) {
  request::Principal& token = *request.caller->principal();
  shared_.tokens.recall(token);
  if (!token.is_accepted_token() || !is_due(token) || cluster_.is_shutting_down()) return true;
  std::unique_ptr<TokenTurn> turn = make_turn(shared_.reviews, token);
  if (!turn->enter()) return true;
  if (!shared_.reviews_beside_requests.take(cluster_.loop().now())) {
    cluster_.counts().add(kReviews, ReviewResult::kPostponed);
    return false;
  }
  reviews_.add(std::make_unique<Review>(cluster_, shared_, request, std::move(turn),
                                        [this](Review& review, Naming /*naming*/) {
                                          cluster_.loop().dispose(reviews_.take(review));
                                        }));
  return true;
}

// After a first review that gave no name, the later ones run beside the requests. Otherwise a
// webhook that hangs would hold up each of them.
bool Reviewer::must_await(const request::Principal& token, bool needs_name) const {
  if (!is_due(token)) return false;
  if (token.user) {
    return rules_ && rules_->names_a_group() &&
           cluster_.loop().now() - token.asked_at >= kGroupsLast;
  }
  return needs_name && (will_name(token) || !token.is_accepted_token());
}

bool Reviewer::will_name(const request::Principal& token) const {
  return is_enabled() && token.is_unnamed_token() && token.naming == Naming::kNotAsked;
}

}  // namespace kubefront::admit
