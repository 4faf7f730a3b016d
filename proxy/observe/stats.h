#pragma once

#include <map>
#include <string>

#include "proxy/config/limit.h"
#include "proxy/exchange/retry_reason.h"
#include "proxy/naming/review_result.h"
#include "proxy/observe/client_certificates.h"
#include "proxy/upstream/backend.h"
#include "proxy/upstream/backend_stats.h"
#include "proxy/watch/sharing_stats.h"

namespace kubefront::observe {

using upstream::BackendStats;

// A copy of one worker's counts, or the sum of such copies.
struct Stats {
  void merge(const Stats& other);

  std::map<std::string, BackendStats> backends;  // by address
  BackendStats local;                            // replies that we made ourselves
  Counters<exchange::RetryReason> retries;
  Counters<upstream::MoveReason> watch_resumptions;
  uint64_t watches_ended = 0;  // ended cleanly because they could not be resumed
  watch::SharingStats sharing;
  config::Refusals refusals;
  Counters<naming::ReviewResult> token_reviews;
  CertificateStats client_certificates;
  uint64_t connections_failed = 0;  // in passthrough, for want of a backend
  uint64_t connections_accepted = 0;
  size_t open_connections = 0;
  size_t buffered_bytes = 0;
};

}  // namespace kubefront::observe
