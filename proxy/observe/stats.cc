#include "proxy/observe/stats.h"

namespace kubefront::observe {

void Stats::merge(const Stats& other) {
  for (const auto& [address, traffic] : other.backends) backends[address].merge(traffic);
  local.merge(other.local);
  counts.merge(other.counts);
  client_certificates.merge(other.client_certificates);
}

}  // namespace kubefront::observe
