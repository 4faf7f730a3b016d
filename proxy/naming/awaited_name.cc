#include "proxy/naming/awaited_name.h"

namespace kubefront::naming {
namespace {

constexpr Duration kLongestWaitForName = 5s;

}  // namespace

AwaitedName::AwaitedName(TokenReviewer& reviewer, request::RequestInfo& request, Done done)
    : reviewer_(reviewer),
      request_(request),
      token_(request.caller->principal()),
      done_(std::move(done)),
      timer_(loop(), Callback::to<&AwaitedName::advance>(this)),
      began_at_(loop().now()) {
  timer_.start(0s);
}

void AwaitedName::advance() {
  using enum request::TokenNames::Turn;
  const Duration waited = loop().now() - began_at_;
  if (!outcome_ && waited >= kLongestWaitForName) outcome_ = Outcome::kUnavailable;
  if (!outcome_) {
    const auto turn = reviewer_.names_.begin_awaited_review(token_->token, loop().now());
    if (turn == kNow) return begin_review();
    // The other review may be another worker's, so we look again soon.
    if (turn == kLater) return timer_.start(std::clamp<Duration>(waited / 4, 2ms, 250ms));
    reviewer_.recall_name(*token_);
    outcome_ = token_->user ? Outcome::kNamed : Outcome::kNotAllowed;
  }
  release();
  done_(*outcome_);
}

void AwaitedName::begin_review() {
  upstream::Host* host = reviewer_.cluster_.pick({.tried = tried_});
  if (host == nullptr) {
    outcome_ = Outcome::kUnavailable;
    reviewer_.names_.forget(token_->token);
    return timer_.start(0s);
  }
  tried_ |= host->bit();
  timer_.start(began_at_ + kLongestWaitForName - loop().now());
  review_ = std::make_unique<Review>(
      loop(), request_,
      [this](Review& /*review*/, int status, std::string_view body) { on_reviewed(status, body); });
  review_->start(*host);
}

void AwaitedName::on_reviewed(int status, std::string_view body) {
  const ReviewResult result = reviewer_.conclude(*token_, status, body, true);
  loop().dispose(std::move(review_));
  if (result == ReviewResult::kNamed) {
    request_.caller->note_status(status);
    outcome_ = Outcome::kNamed;
  } else if (result == ReviewResult::kRefused) {
    outcome_ = status == 401 ? Outcome::kRejected : Outcome::kNotAllowed;
  }
  timer_.start(0s);
}

// The review ends with its request, whose share of backend connections it has used.
void AwaitedName::release() {
  timer_.stop();
  if (!review_) return;
  review_->cancel();
  loop().dispose(std::move(review_));
  reviewer_.names_.forget(token_->token);
}

}  // namespace kubefront::naming
