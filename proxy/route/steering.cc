#include "proxy/route/steering.h"

#include "proxy/base/log.h"
#include "proxy/base/log_format.h"
#include "proxy/kube/url.h"
#include "tls/certificate.h"

namespace kubefront::route {
namespace {

using request::RequestInfo;

uint64_t credential_kind(const RequestInfo& request) {
  const request::Principal& principal = *request.caller->principal();
  return principal.claim.signer + static_cast<uint64_t>(principal.kind);
}

std::string describe_credential(const RequestInfo& request) {
  constexpr size_t kLongestIssuer = 200;
  if (request.caller->principal()->kind != request::Principal::Kind::kToken) {
    return request.caller->certificate() == request::Certificate::kNone ? "anonymous requests"
                                                                        : "client certificates";
  }
  const std::string issuer =
      request::issuer_of(request::bearer_token_of(request.head).value_or(""));
  return issuer.empty() ? "tokens that name no issuer"
                        : "tokens of " + log::printable(issuer.substr(0, kLongestIssuer));
}

std::string describe_reads(const RequestInfo& request) {
  constexpr size_t kLongestName = 200;
  return "reads of " +
         log::printable(kube::describe_resource(request.kind).substr(0, kLongestName));
}

// A cache that lags still accepts a watch, serves version 0, and leaves one object to etcd.
bool needs_fresh_cache(const RequestInfo& request) {
  std::string_view query = request.head.target();
  kube::take_until(query, '?');
  const std::optional<kube::Unescaped> version = kube::query_value(query, "resourceVersion");
  return request.kind.verb == kube::Verb::kList && (!version || version->text() != "0");
}

void note(upstream::Host& host, uint64_t kind, const std::string& description, bool is_proof,
          TimePoint now) {
  if (host.refusals().note_failure(kind, description, is_proof, now)) {
    log::error("backend alone fails a kind of request, so the others get those",
               {{"backend", host.label()}, {"kind", description}});
  }
}

}  // namespace

bool may_be_accepted_elsewhere(const RequestInfo& request) {
  constexpr int64_t kClockSkewSeconds = 60;
  const request::Principal::Kind kind = request.caller->principal()->kind;
  if (kind != request::Principal::Kind::kToken)
    return kind != request::Principal::Kind::kInvalidCertificate;
  return !request.caller->principal()->claim.is_expired_at(tls::unix_now() - kClockSkewSeconds);
}

void note_lone_failure(upstream::Host& host, const RequestInfo& request, kube::PartialFailure cause,
                       TimePoint now) {
  if (cause == kube::PartialFailure::kCredential) {
    note(host, credential_kind(request), describe_credential(request), false, now);
  } else if (cause == kube::PartialFailure::kResource && request.kind.is_resource) {
    note(host, kube::hash_of_resource(request.kind), describe_reads(request), false, now);
  }
}

void note_lag(upstream::Host& host, const RequestInfo& watch, TimePoint now) {
  note(host, kube::hash_of_resource(watch.kind), describe_reads(watch), true, now);
}

void note_answer(upstream::Host& host, const RequestInfo& request, int status) {
  if (!host.refusals().any() || !kube::follows_authentication(status, "")) return;
  const bool takes_credential = host.refusals().note_success(credential_kind(request));
  const bool serves_resource = status == 200 && needs_fresh_cache(request) &&
                               host.refusals().note_success(kube::hash_of_resource(request.kind));
  if (!takes_credential && !serves_resource) return;
  log::info("backend serves a kind of request again",
            {{"backend", host.label()},
             {"kind", takes_credential ? describe_credential(request) : describe_reads(request)}});
}

bool should_avoid(upstream::Host& host, const RequestInfo& request, bool may_try, TimePoint now) {
  upstream::Refusals& refusals = host.refusals();
  if (!refusals.any()) return false;
  may_try = may_try && request.is_replayable();
  return refusals.should_avoid(credential_kind(request), may_try, now) ||
         (request.kind.safe_read &&
          refusals.should_avoid(kube::hash_of_resource(request.kind),
                                may_try && needs_fresh_cache(request), now));
}

bool lags_alone(const ClusterView& cluster, const upstream::Host& host, const RequestInfo& watch) {
  const TimePoint now = cluster.loop().now();
  return host.refusals().should_avoid(kube::hash_of_resource(watch.kind), false, now) &&
         std::ranges::any_of(cluster.hosts(), [&](const auto& other) {
           return other->status().usable && !should_avoid(*other, watch, false, now);
         });
}

}  // namespace kubefront::route
