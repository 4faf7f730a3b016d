#include "proxy/upstream/connection_pool.h"

#include <cerrno>

#include "proxy/net/descriptor_budget.h"
#include "proxy/upstream/host.h"

namespace kubefront::upstream {
namespace {

constexpr size_t kMaxDialing = 8;
constexpr size_t kUsualStreamLimit = 100;

// Beyond this many connections, short HTTP/1.1 requests queue while the queue keeps moving, so
// that a burst of them does not become a burst of handshakes.
constexpr size_t kSerialConnections = 16;
constexpr Duration kStuck = 100ms;
constexpr Duration kMaxWait = 1s;

// Well under the apiserver's 90 s, so that its close never races a request of ours.
constexpr Duration kMaxIdle = 45s;
// What a burst of clients needed goes soon after it.
constexpr size_t kWorthKeeping = 4;
constexpr Duration kMaxSurplusIdle = 5s;

}  // namespace

ConnectionPool::ConnectionPool(Connector& connector, Host& host, PoolKey key)
    : connector_(connector),
      host_(host),
      key_(key),
      serve_soon_(Callback::to<&ConnectionPool::serve_waiting>(this)),
      serve_later_(connector.loop(), Callback::to<&ConnectionPool::serve_waiting>(this)),
      multiplexed_(is_shared(key.kind)) {}

void ConnectionPool::serve(PendingRequest& request) {
  if (UpstreamConnection* connection = waiting_.empty() ? find_spare() : nullptr)
    return request.on_connection(*connection);
  request.waiting_since = connector_.loop().now();
  waiting_.push_back(request);
  connector_.loop().defer(serve_soon_);
}

void ConnectionPool::sweep() {
  size_t worth_keeping = multiplexed_ ? kWorthKeeping : kSerialConnections;
  // Its HPACK table lies strewn among the watches that have gone, and pins their pages.
  if (key_.kind == PoolKey::Kind::kSharedLong) worth_keeping = 0;
  const Duration surplus_idle =
      net::has_descriptor_for(net::DescriptorUse::kOptional) ? kMaxSurplusIdle : kStuck;
  connections_.visit_each([&](UpstreamConnection& connection) {
    connection.check_liveness(connections_.size() > worth_keeping ? surplus_idle : kMaxIdle);
  });
}

UpstreamConnection* ConnectionPool::find_spare() {
  while (!spare_.empty() && !spare_.front().has_spare_stream()) spare_.pop_front();
  return spare_.empty() ? nullptr : &spare_.front();
}

void ConnectionPool::serve_waiting() {
  while (!waiting_.empty()) {
    UpstreamConnection* connection = find_spare();
    if (connection == nullptr) return open_connections();
    PendingRequest& request = waiting_.front();
    waiting_.pop_front();
    last_served_ = connector_.loop().now();
    request.on_connection(*connection);
  }
}

void ConnectionPool::open_connections() {
  const size_t per_connection = multiplexed_ ? kUsualStreamLimit : 1;
  size_t waiting = 0;
  for (auto it = waiting_.begin(); it != waiting_.end() && waiting < kMaxDialing * per_connection;
       ++it) {
    ++waiting;
  }
  while (dialing_ * per_connection < waiting) {
    if (should_wait_for_reuse()) return serve_later_.start(kStuck);
    if (!net::has_descriptor_for(key_.kind == PoolKey::Kind::kShared
                                     ? net::DescriptorUse::kBackendForMany
                                     : net::DescriptorUse::kBackendForFew)) {
      return serve_later_.start(kStuck);
    }
    UpstreamConnection::Owner& owner = *this;
    connections_.add(std::make_unique<UpstreamConnection>(
        connector_, host_.status().backend, key_.credential, is_shared(key_.kind), owner));
    ++dialing_;
    if (key_.kind == PoolKey::Kind::kSerialLong) ++host_.status().backend->serial_watch_connections;
    host_.count_connection();
  }
}

bool ConnectionPool::should_wait_for_reuse() {
  const TimePoint now = connector_.loop().now();
  return key_.kind == PoolKey::Kind::kSerial && connections_.size() >= kSerialConnections &&
         now - last_served_ < kStuck && now - waiting_.front().waiting_since < kMaxWait;
}

void ConnectionPool::on_connection_capacity(UpstreamConnection& connection) {
  if (!connection.established()) {
    --dialing_;
    multiplexed_ = connection.multiplexed();
  }
  // The latest HTTP/1.1 connection is used first, which lets the others go idle and close.
  if (!connection.is_linked())
    multiplexed_ ? spare_.push_back(connection) : spare_.push_front(connection);
  if (!waiting_.empty()) connector_.loop().defer(serve_soon_);
}

void ConnectionPool::on_connection_closed(UpstreamConnection& connection, int error,
                                          std::string_view /*reason*/) {
  connector_.loop().dispose(connections_.take(connection));
  if (key_.kind == PoolKey::Kind::kSerialLong) --connection.backend().serial_watch_connections;
  if (!connection.established()) --dialing_;
  if (connection.established() || error == ECANCELED) {
    if (!waiting_.empty()) connector_.loop().defer(serve_soon_);
    return;
  }
  host_.note_dial_failure(error);
  IntrusiveList<PendingRequest> failed;
  failed.swap(waiting_);
  while (!failed.empty()) {
    PendingRequest& request = failed.front();
    failed.pop_front();
    request.on_unreachable();
  }
}

}  // namespace kubefront::upstream
