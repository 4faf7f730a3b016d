#include "proxy/exchange/retry_state.h"

#include "proxy/kube/media_type.h"
#include "proxy/route/steering.h"

namespace kubefront::exchange {

using request::LocalReply;

namespace {

bool is_server_side_apply(const request::RequestInfo& request) {
  if (request.kind.verb != kube::Verb::kPatch || !request.kind.is_resource ||
      request.kind.proxied || request.head.upgrade) {
    return false;
  }
  const kube::MediaType type(request.head.get(http::Name::kContentType));
  return type.is("application/apply-patch+yaml") || type.is("application/apply-patch+cbor");
}

}  // namespace

LocalReply unknown_fate() {
  return {
      502,
      "the connection to the apiserver broke, and the request may or may not have been applied"};
}

// An informer that gets a 429 watches again; after a 5xx it lists everything again. Retry-After
// carries a client over a short outage, but in a long one it would keep it from backing off.
LocalReply unavailable(const route::Route& route) {
  constexpr Duration kShortOutage = 10s;
  const bool has_drained = std::ranges::any_of(route.cluster().hosts(), [](const auto& host) {
    return host->status().ready && host->status().evacuate == upstream::MoveReason::kDrained;
  });
  return {.status = route.request().kind.verb == kube::Verb::kWatch ? 429 : 503,
          .message = has_drained
                         ? "no apiserver is available; `kubefront undrain` would bring one back"
                         : "no apiserver is available",
          .invites_retry = route.cluster().outage() < kShortOutage};
}

RetryState::Decision RetryState::decide(RetryReason reason, const Attempt& failed,
                                        bool has_whole_body) {
  const request::RequestInfo& request = failed.route().request();
  const bool may_have_run =
      reason == RetryReason::kConnectionLost || reason == RetryReason::kFrozen;
  if (may_have_run && !request.is_replayable()) {
    if (!failed.route().cluster().config().retry_apply || !is_server_side_apply(request)) {
      return unknown_fate();
    }
    write_may_have_run_ = true;
  }
  if (has_whole_body && (!may_have_run || take_from_budget(failed.route()))) {
    if (upstream::Host* next = pick_next(reason, failed)) {
      failed.route().cluster().counts().add(kRetries, reason);
      return next;
    }
  }
  if (write_may_have_run_) return unknown_fate();
  if (!saw_bad_response_ || request.kind.verb == kube::Verb::kWatch)
    return unavailable(failed.route());
  return LocalReply{502, "the apiserver's response was malformed or cut short"};
}

upstream::Host* RetryState::seek_second_opinion(kube::PartialFailure cause,
                                                const Attempt& refused) {
  route::Route& route = refused.route();
  const uint64_t tried = tried_ | refused.host()->bit();
  if ((cause == kube::PartialFailure::kCredential &&
       !route::may_be_accepted_elsewhere(route.request())) ||
      !budget_.allows_second_opinion(payer_, route.cluster().loop().now())) {
    return nullptr;
  }
  upstream::Host* other = route.pick_follow_up(tried, {}, TimePoint::max());
  if (other == nullptr || !take_from_budget(route)) return nullptr;
  refusal_ = cause;
  refused_by_ |= refused.host()->bit();
  tried_ = tried;
  route.cluster().counts().add(kRetries, RetryReason::kPartialFailure);
  return other;
}

void RetryState::note_final_answer(int status, route::Route& route) {
  if (refused_by_ == 0) return;
  const TimePoint now = route.cluster().loop().now();
  const bool has_helped = refusal_ == kube::PartialFailure::kCredential
                              ? kube::follows_authentication(status, "")
                              : status < 300;
  if (!has_helped) return budget_.note_wasted_opinion(payer_, now);
  for (const std::unique_ptr<upstream::Host>& host : route.cluster().hosts()) {
    if ((refused_by_ & host->bit()) != 0)
      route::note_lone_failure(*host, route.request(), refusal_, now);
  }
}

bool RetryState::take_from_budget(route::Route& route) {
  route::ClusterView& cluster = route.cluster();
  const bool is_allowed =
      budget_.take_retry(payer_, cluster.config().limits.retries_per_second, cluster.loop().now());
  if (!is_allowed) cluster.counts().add(config::kRefusals, config::Limit::kRetriesPerSecond);
  return is_allowed;
}

// Each backend once. But a connection that closed under the request says nothing against its
// backend, which may then have it again: first if the client is pinned to it, otherwise last.
upstream::Host* RetryState::pick_next(RetryReason reason, const Attempt& failed) {
  route::Route& route = failed.route();
  const bool blameless = (reason == RetryReason::kRefused && failed.met_goaway()) ||
                         (reason == RetryReason::kNotSent && !failed.could_not_connect());
  const bool may_return = blameless && second_chances_ > 0;
  const uint64_t last = failed.host()->bit();
  tried_ |= last;
  upstream::Host* other = may_return && route.pinned_slot() ? nullptr : route.pick(tried_);
  if (other != nullptr || !may_return) return other;
  --second_chances_;
  tried_ &= ~last;
  return route.pick(tried_);
}

}  // namespace kubefront::exchange
