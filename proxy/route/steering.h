#pragma once

#include "proxy/kube/replies.h"
#include "proxy/request/request_info.h"
#include "proxy/route/cluster_view.h"

namespace kubefront::route {

// Keeps requests away from a backend that alone fails their kind. A request is of two kinds: that
// of its credential, and that of the resource that it reads.

// No apiserver takes a certificate that we know to be bad, or a token that says it has expired.
bool may_be_accepted_elsewhere(const request::RequestInfo& request);

// The backend has failed at this, where another has succeeded.
void note_lone_failure(upstream::Host& host, const request::RequestInfo& request,
                       kube::PartialFailure cause, TimePoint now);
// Another backend has sent an event that this one's equal watch still lacks.
void note_lag(upstream::Host& host, const request::RequestInfo& watch, TimePoint now);
// Learns from an answer what works there again.
void note_answer(upstream::Host& host, const request::RequestInfo& request, int status);

// With `may_try`, a request that can be repeated elsewhere is now and then let through.
bool should_avoid(upstream::Host& host, const request::RequestInfo& request, bool may_try,
                  TimePoint now);
// Whether an open watch would do better on another backend.
bool lags_alone(const ClusterView& cluster, const upstream::Host& host,
                const request::RequestInfo& watch);

}  // namespace kubefront::route
