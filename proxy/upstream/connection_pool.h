#pragma once

#include "proxy/upstream/upstream_connection.h"

namespace kubefront::upstream {

class Host;

// Requests share connections only within a pool.
struct PoolKey {
  enum class Kind : uint8_t {
    kShared,      // HTTP/2
    kSharedLong,  // HTTP/2, for watches and logs, so that they never delay a short request
    // HTTP/1.1, for whoever the apiserver may not know: over HTTP/2 each would earn a GOAWAY
    kSerial,
    kSerialLong,
    kDedicated,  // HTTP/1.1, used once, for an upgrade
  };
  static constexpr size_t kKindCount = 5;

  Credential credential = Credential::kNone;
  Kind kind = Kind::kSerial;
};

inline bool is_shared(PoolKey::Kind kind) {
  return kind == PoolKey::Kind::kShared || kind == PoolKey::Kind::kSharedLong;
}

// A request that needs a connection. Unlinking it withdraws it.
class PendingRequest : public ListHook<PendingRequest> {
 public:
  // The connection has a spare stream.
  virtual void on_connection(UpstreamConnection& connection) = 0;
  virtual void on_unreachable() = 0;

  TimePoint waiting_since;

 protected:
  ~PendingRequest() = default;
};

// One worker's connections of one kind to one backend, and the requests that wait for them.
// It fills a connection before it opens another, so that requests share records and system calls.
class ConnectionPool final : private UpstreamConnection::Owner {
 public:
  ConnectionPool(Connector& connector, Host& host, PoolKey key);

  // Calls on_connection() at once if it can.
  void serve(PendingRequest& request);
  // Call a few times a second.
  void sweep();

  template <class Visit>
  void for_each_connection(const Visit& visit) {
    connections_.visit_each(visit);
  }

 private:
  void on_connection_capacity(UpstreamConnection& connection) override;
  void on_connection_closed(UpstreamConnection& connection, int error,
                            std::string_view reason) override;

  UpstreamConnection* find_spare();
  void serve_waiting();
  void open_connections();
  bool should_wait_for_reuse();

  Connector& connector_;
  Host& host_;
  PoolKey key_;
  OwnerSet<UpstreamConnection> connections_;
  IntrusiveList<UpstreamConnection> spare_;  // may also hold connections that have filled up since
  IntrusiveList<PendingRequest> waiting_;
  net::Task serve_soon_;
  net::Timer serve_later_;
  TimePoint last_served_ = kLongAgo;
  size_t dialing_ = 0;
  bool multiplexed_;
};

}  // namespace kubefront::upstream
