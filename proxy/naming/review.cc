#include "proxy/naming/review.h"

#include "proxy/request/bearer_token.h"
#include "version.h"

namespace kubefront::naming {
namespace {

constexpr Duration kTimeout = 5s;
constexpr size_t kMaxAnswerBytes = 256 * size_t{1024};
constexpr std::string_view kBody =
    R"({"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"})";

}  // namespace

// Nothing else of the client's is copied: with its Impersonate-User, the answer would be that user.
Review::Review(net::Loop& loop, const request::RequestInfo& request, Done done)
    : done_(std::move(done)), deadline_(loop, Callback::to<&Review::give_up>(this)) {
  head_.set_method("POST");
  head_.set_target("/apis/authentication.k8s.io/v1/selfsubjectreviews");
  head_.content_length = kBody.size();
  head_.add("authorization", "Bearer " + request::bearer_token_of(request.head));
  head_.add("content-type", "application/json");
  head_.add("accept", "application/json");
  head_.add("user-agent", std::string("kubefront/") + kVersion);
  head_.add("x-forwarded-for", request.caller->ip());
}

// Never on a shared connection, which the apiserver would close if the token has just lapsed.
void Review::start(upstream::Host& host) {
  head_.set_authority(host.label());
  deadline_.start(kTimeout);
  attach(host, upstream::Work::kRequest);
  host.serve({upstream::Credential::kNone, upstream::PoolKey::Kind::kSerial}, *this);
}

// For any other reason, it is over soon enough.
void Review::on_eviction(upstream::MoveReason reason) {
  if (reason == upstream::MoveReason::kFrozen && !host()->status().usable) give_up();
}

void Review::on_connection(upstream::UpstreamConnection& connection) {
  stream_ = &connection.open_stream(*this);
  stream_->send_head(head_, nullptr, false);
  stream_->send_data(kBody);
  stream_->send_end();
}

void Review::on_data(std::string_view bytes) {
  body_.append(bytes.substr(0, kMaxAnswerBytes - body_.size()));
  stream_->grant(bytes.size());
}

void Review::on_end() {
  stream_ = nullptr;
  cancel();
  done_(*this, status_, body_);
}

void Review::on_failure(http::Failure /*failure*/) {
  stream_ = nullptr;
  give_up();
}

void Review::give_up() {
  cancel();
  done_(*this, 0, {});
}

void Review::cancel() {
  deadline_.stop();
  upstream::PendingRequest::unlink();
  detach();
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->reset();
}

}  // namespace kubefront::naming
