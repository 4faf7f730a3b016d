#include "proxy/observe/stats.h"

namespace kubefront::observe {

void Stats::merge(const Stats& other) {
  for (const auto& [address, traffic] : other.backends) backends[address].merge(traffic);
  local.merge(other.local);
  retries.merge(other.retries);
  watch_resumptions.merge(other.watch_resumptions);
  refusals.merge(other.refusals);
  watches_ended += other.watches_ended;
  sharing.merge(other.sharing);
  token_reviews.merge(other.token_reviews);
  client_certificates.merge(other.client_certificates);
  connections_failed += other.connections_failed;
  connections_accepted += other.connections_accepted;
  open_connections += other.open_connections;
  buffered_bytes += other.buffered_bytes;
}

}  // namespace kubefront::observe
