#pragma once

#include <map>
#include <string>

#include "proxy/base/metric.h"
#include "proxy/observe/client_certificates.h"
#include "proxy/upstream/backend_stats.h"

namespace kubefront::observe {

using upstream::BackendStats;

inline const Metric kConnectionsFailed({"connections_failed_total", "/connections_failed",
                                        "Passthrough connections that no backend was left for."});

// A copy of one worker's counts, or the sum of such copies.
struct Stats {
  void merge(const Stats& other);

  std::map<std::string, BackendStats> backends;  // by address
  BackendStats local;                            // replies that we made ourselves
  Counts counts;
  CertificateStats client_certificates;
};

}  // namespace kubefront::observe
