#include "proxy/admit/review.h"

#include <utility>

#include "proxy/base/log.h"
#include "proxy/kube/replies.h"
#include "version.h"

namespace kubefront::admit {
namespace {

using request::Naming;

constexpr Duration kTimeForAnAnswer = 4s;
constexpr size_t kMaxAnswerBytes = 256 * size_t{1024};
constexpr std::string_view kSelfReview =
    R"({"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"})";

}  // namespace

Review::Review(route::ClusterView& cluster, Shared& shared, const request::RequestInfo& request,
               std::unique_ptr<TokenTurn> turn, Done done)
    : cluster_(cluster),
      shared_(shared),
      principal_(request.caller->principal()),
      token_(request::bearer_token_of(request.head).value_or("")),
      client_ip_(request.caller->ip()),
      turn_(std::move(turn)),
      done_(std::move(done)),
      deadline_(cluster.loop(), Callback::to<&Review::on_timeout>(this)) {
  ask(cluster_.pick({}));
}

// Never on a shared connection, which the apiserver would close if it rejects the token.
void Review::ask(upstream::Host* host) {
  cancel();
  deadline_.start(host != nullptr ? kTimeForAnAnswer : 0s);
  if (host == nullptr) return;
  attach(*host, upstream::Work::kRequest);
  host->serve({upstream::Credential::kNone, upstream::PoolKey::Kind::kSerial}, *this);
}

// Nothing else of the client's is copied: with its Impersonate-User, the answer would be that user.
void Review::on_connection(upstream::UpstreamConnection& connection) {
  const bool has_body = question_ == Question::kSelfReview;
  http::Head head;
  head.set_method(has_body ? "POST" : "GET");
  head.set_target(has_body ? "/apis/authentication.k8s.io/v1/selfsubjectreviews"
                  : question_ == Question::kIssuer ? "/.well-known/openid-configuration"
                                                   : "/kubefront/whoami");
  head.set_authority(host()->label());
  head.add("authorization", "Bearer " + token_);
  head.add("accept", "application/json");
  head.add("user-agent", std::string("kubefront/") + kVersion);
  head.add("x-forwarded-for", client_ip_);
  if (has_body) {
    head.add("content-type", "application/json");
    head.content_length = kSelfReview.size();
  }
  stream_ = &connection.open_stream(*this);
  stream_->send_head(head, nullptr, !has_body);
  if (!has_body) return;
  stream_->send_data(kSelfReview);
  stream_->send_end();
}

void Review::on_head(http::Head& head, bool /*end*/) {
  answer_ = std::move(head);
  body_.clear();
}

void Review::on_data(std::string_view bytes) {
  body_.append(bytes.substr(0, kMaxAnswerBytes - body_.size()));
  stream_->grant(bytes.size());
}

void Review::on_end() {
  stream_ = nullptr;
  const int status = answer_.status;
  const std::string_view retry_after = answer_.get(http::Name::kRetryAfter);
  if (kube::follows_authentication(status, retry_after)) shared_.tokens.note_accepted(*principal_);
  if (request::UserPtr user = user_in_answer()) {
    const Naming naming = user->has_all_groups ? Naming::kNamed : Naming::kRefused;
    return finish(naming, std::move(user));
  }
  if (kube::is_shutdown_reply(status, retry_after, body_)) return ask_another_backend();
  // Flow control has turned the user away, and further questions would only add to its load.
  if (status == 429) return finish(Naming::kFailed);
  if (status == 401) {
    // An apiserver may lack a token file or an identity provider that the others have.
    tried_ |= host()->bit();
    upstream::Host* other = cluster_.pick({.tried = tried_});
    if (other != nullptr && shared_.second_opinions.take(cluster_.loop().now())) return ask(other);
    return finish(Naming::kRejected);
  }
  if (question_ == Question::kSelfReview) {
    log::warning(
        "the apiserver refused a SelfSubjectReview, so a token may stay unnamed (review_tokens)",
        {{"status", std::to_string(status)},
         {"cause", kube::parse_member(body_, "message")},
         {"claimed_user", principal_->claim.user}});
  }
  ask_next_question(host());
}

request::UserPtr Review::user_in_answer() const {
  const bool succeeded = answer_.status / 100 == 2;
  if (question_ == Question::kSelfReview && succeeded) {
    const std::optional<kube::UserInfo> info = kube::parse_self_review(body_);
    if (info) return request::make_token_user(info->name, info->groups);
  }
  if (question_ == Question::kIssuer && succeeded) {
    const std::string issuer = kube::parse_member(body_, "issuer");
    if (!issuer.empty() && issuer == request::issuer_of(token_)) {
      return request::make_account(principal_->claim.user);
    }
  }
  if (principal_->is_local_account && principal_->user) return principal_->user;
  const std::string name = question_ != Question::kSelfReview && answer_.status == 403
                               ? kube::parse_forbidden_user(body_)
                               : "";
  // An earlier answer with the groups is worth more than this one.
  if (name.empty() || principal_->user) return nullptr;
  const std::shared_ptr<request::User> user =
      request::make_token_user(name, request::groups_implied_by(name));
  user->has_all_groups = false;
  return user;
}

void Review::ask_next_question(upstream::Host* host) {
  if (question_ == Question::kRefusal || principal_->user) return finish(Naming::kRefused);
  question_ = question_ == Question::kSelfReview && principal_->claim.is_account
                  ? Question::kIssuer
                  : Question::kRefusal;
  ask(host);
}

void Review::ask_another_backend() {
  tried_ |= host()->bit();
  ask(cluster_.pick({.tried = tried_}));
}

void Review::on_failure(http::Failure /*failure*/) {
  stream_ = nullptr;
  ask_another_backend();
}

// For any other reason, the answer comes soon enough.
void Review::on_eviction(upstream::MoveReason reason) {
  if (reason == upstream::MoveReason::kFrozen && !host()->status().usable) ask_another_backend();
}

// A SelfSubjectReview may be waiting for a webhook that is down.
void Review::on_timeout() {
  if (host() == nullptr || question_ != Question::kSelfReview) return finish(Naming::kFailed);
  ask_next_question(cluster_.pick({.tried = tried_}));
}

void Review::finish(Naming naming, request::UserPtr user) {
  cancel();
  cluster_.counts().add(kReviews, user                        ? ReviewResult::kNamed
                                  : naming == Naming::kFailed ? ReviewResult::kFailed
                                                              : ReviewResult::kRefused);
  if (naming == Naming::kRejected) {
    shared_.tokens.forget(*principal_);
    principal_->naming = naming;
  } else {
    shared_.tokens.note_review(*principal_, {std::move(user), naming, cluster_.loop().now()});
  }
  turn_.reset();
  done_(*this, naming);
}

void Review::cancel() {
  deadline_.stop();
  upstream::PendingRequest::unlink();
  detach();
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->reset();
}

}  // namespace kubefront::admit
