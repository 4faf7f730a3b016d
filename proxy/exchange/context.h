#pragma once

#include <memory>

#include "proxy/exchange/pacer.h"
#include "proxy/exchange/reserved_headers.h"
#include "proxy/exchange/token_proofs.h"
#include "proxy/upstream/balancer.h"
#include "tls/identity.h"

namespace kubefront::exchange {

// Ordinary heads are smaller, and the limits on streams and connections bound them.
inline constexpr size_t kLargeHeadBytes = 8192;

// What one worker's exchanges share. The worker updates it in place on a reload.
struct Context {
  Context(const upstream::Environment& environment, size_t worker_count)
      : loop(environment.loop),
        config(environment.config),
        workers(worker_count),
        balancer(environment, stats),
        pacer(loop),
        reserved_headers(config.identity_headers) {}

  // This worker's part of a limit on the whole process.
  size_t share_of(size_t limit) const { return (limit + workers - 1) / workers; }
  size_t buffered_bytes() const { return ByteQueue::bytes_on_this_thread() + unqueued_bytes; }
  bool is_short_of_memory() const {
    return buffered_bytes() > share_of(config.limits.buffered_bytes);
  }

  net::Loop& loop;
  const config::Config& config;
  const size_t workers;
  observe::Stats stats;
  upstream::Balancer balancer;
  Pacer pacer;
  TokenProofs token_proofs;
  TokenBucket retries;
  ReservedHeaders reserved_headers;
  std::shared_ptr<const tls::ClientVerifier> verifier;
  uint32_t identity_epoch = 1;  // changes with the verifier, or the identity headers' names
  size_t replay_bytes = 0;
  size_t unqueued_bytes = 0;  // large heads and partial events
  bool stopping = false;      // this process is going, so watches end rather than move
};

}  // namespace kubefront::exchange
