#include "proxy/server/worker.h"

#include <pthread.h>

#include <algorithm>
#include <tuple>

#include "proxy/base/log.h"
#include "proxy/net/socket.h"
#include "proxy/server/passthrough_session.h"
#include "proxy/server/terminated_session.h"

namespace kubefront::server {
namespace {

constexpr Duration kSweepInterval = 250ms;
// A handshake costs as much as fifty requests, so a storm of them must not fill a turn.
constexpr int kHandshakesPerTurn = 4;
// A client with less than this waiting is only busy.
constexpr size_t kLagBytes = 16 * size_t{1024};
// After an upgrade, watches go to the new process over about this long.
constexpr double kHandoverSeconds = 20;
constexpr double kMinHandoverRate = 20;

}  // namespace

Worker::Worker(const config::Config& config, std::shared_ptr<const Credentials> credentials,
               size_t worker_count)
    : config_(config),
      environment_{loop_, config_, nullptr},
      context_(environment_, worker_count),
      handshake_task_(Callback::to<&Worker::run_handshakes>(this)),
      sweeper_(loop_, Callback::to<&Worker::sweep>(this)) {
  apply_config();
  apply_credentials(std::move(credentials));
  thread_ = std::thread([this] { run(); });
}

Worker::~Worker() {
  loop_.post([this] { loop_.stop(); });
  thread_.join();
}

void Worker::run() {
  pthread_setname_np(pthread_self(), "kubefront-work");
  sweep();
  loop_.run();
  // Here, since buffers belong to the thread.
  while (!sessions_.empty()) sessions_.any().close();
  context_.balancer.for_each_pool([](upstream::Pool& pool) { pool.close_links("stopping"); });
  loop_.finish_turn();
}

void Worker::serve(Descriptor socket, TicketPtr ticket, const net::Address& peer) {
  // std::function needs something that it can copy.
  auto parcel =
      std::make_shared<std::pair<Descriptor, TicketPtr>>(std::move(socket), std::move(ticket));
  loop_.post(
      [this, parcel, peer] { admit(std::move(parcel->first), std::move(parcel->second), peer); });
}

void Worker::reconfigure(const config::Config& config,
                         std::shared_ptr<const Credentials> credentials) {
  loop_.post([this, config, credentials = std::move(credentials)] {
    const auto names = [](const config::IdentityHeaders& headers) {
      return std::tie(headers.user, headers.group, headers.uid, headers.extra_prefix);
    };
    if (names(config.identity_headers) != names(config_.identity_headers))
      ++context_.identity_epoch;
    config_ = config;
    context_.reserved_headers = exchange::ReservedHeaders(config_.identity_headers);
    apply_config();
    apply_credentials(credentials);
  });
}

void Worker::update(const upstream::Roster& roster) {
  loop_.post([this, roster] { context_.balancer.update(roster); });
}

void Worker::drain(Farewell farewell) {
  loop_.post([this, farewell] { begin_drain(farewell); });
}

void Worker::copy_stats(std::function<void(const observe::Stats&)> receive) {
  loop_.post([this, receive = std::move(receive)] {
    context_.stats.open_connections = sessions_.size();
    context_.stats.buffered_bytes = context_.buffered_bytes();
    receive(context_.stats);
  });
}

void Worker::apply_config() {
  const config::Limits& limits = config_.limits;
  server_limits_ = {.header_bytes = limits.header_bytes,
                    .url_bytes = limits.url_bytes,
                    .streams = limits.streams_per_connection,
                    .resets_per_second = limits.resets_per_second,
                    .control_frames_per_second = limits.control_frames_per_second,
                    .continuation_frames = limits.continuation_frames,
                    .head_timeout = config_.timeouts.request_head,
                    .idle_timeout = config_.timeouts.client_idle};
  context_.pacer.set_rate(static_cast<double>(limits.watch_moves_per_second) /
                          static_cast<double>(context_.workers));
}

void Worker::apply_credentials(std::shared_ptr<const Credentials> credentials) {
  if (credentials == credentials_) return;
  credentials_ = std::move(credentials);
  environment_.tls = credentials_->backend_tls;
  context_.verifier = credentials_->verifier;
  ++context_.identity_epoch;
  // The apiserver checks our certificate's dates on every request, so none may start on an old one.
  context_.balancer.for_each_pool([](upstream::Pool& pool) {
    pool.retire_links();
    pool.evict(observe::MoveReason::kCredentialsChanged);
  });
}

void Worker::admit(Descriptor socket, TicketPtr ticket, const net::Address& peer) {
  ++context_.stats.connections_accepted;
  // The oldest makes room, so that idle connections cannot lock everyone else out.
  if (arrival_count_ >= context_.share_of(config_.limits.handshakes)) {
    log::warning("closed the oldest unfinished handshake: limits.handshakes is reached");
    arrivals_.front().refuse(observe::Limit::kHandshakes);
  }
  Session::Host& host = *this;
  Arrival& arrival = sessions_.add(
      std::make_unique<Arrival>(host, std::move(socket), std::move(ticket), arrival_count_));
  arrivals_.push_back(arrival);
  arrival.start(peer.ip());
}

void Worker::queue_handshake(Arrival& arrival) {
  if (handshake_queue_.empty()) loop_.defer(handshake_task_);
  handshake_queue_.push_back(arrival);
}

void Worker::run_handshakes() {
  for (int i = 0; i < kHandshakesPerTurn && !handshake_queue_.empty(); ++i) {
    Arrival& next = handshake_queue_.front();
    handshake_queue_.pop_front();
    next.shake_hands();
  }
  if (!handshake_queue_.empty()) loop_.defer_to_next_turn(handshake_task_);
}

void Worker::terminate(std::unique_ptr<net::Transport> transport, TicketPtr ticket) {
  Session::Host& host = *this;
  sessions_.add(std::make_unique<TerminatedSession>(host, server_limits_, std::move(transport),
                                                    std::move(ticket)));
}

void Worker::pass_through(Descriptor socket, TicketPtr ticket) {
  Session::Host& host = *this;
  sessions_.add(std::make_unique<PassthroughSession>(host, std::move(socket), std::move(ticket)))
      .dial_next();
}

void Worker::begin_drain(Farewell farewell) {
  sessions_.visit_each([](Session& session) { session.drain(); });
  evict_from_ = loop_.now();
  if (farewell == Farewell::kShutdown) return apply_config();

  size_t to_end = 0;
  context_.balancer.for_each_pool([&](upstream::Pool& pool) {
    to_end += pool.load(upstream::Work::kWatch) + pool.load(upstream::Work::kTunnel);
  });
  context_.pacer.set_rate(
      std::max(kMinHandoverRate, static_cast<double>(to_end) / kHandoverSeconds));
  // Any passthrough connection may be somebody's shell.
  if (config_.mode == config::Mode::kPassthrough) {
    const Duration deadline = config_.timeouts.upgrade;
    evict_from_ += std::max<Duration>(deadline / 2, deadline - 1min);
  }
}

void Worker::sweep() {
  const TimePoint now = loop_.now();
  const bool draining = evict_from_ != TimePoint::max();
  sessions_.visit_each([&](Session& session) {
    if (draining) session.drain();
    session.check_deadlines();
  });
  context_.balancer.sweep();
  if (now >= evict_from_) {
    context_.stopping = true;
    context_.balancer.for_each_pool(
        [](upstream::Pool& pool) { pool.evict(observe::MoveReason::kStopping); });
  }
  if (context_.is_short_of_memory()) shed_memory();
  if (now >= next_housekeeping_) {
    next_housekeeping_ = now + std::min<Duration>(10s, config_.timeouts.keepalive / 2);
    drop_vanished_clients();
  }
  if (now >= next_trim_) {
    next_trim_ = now + 1s;
    ByteQueue::trim_pool();
  }
  if (now >= next_decay_) {
    next_decay_ = now + 1min;
    context_.stats.users.decay();
  }
  sweeper_.start(kSweepInterval);
}

void Worker::drop_vanished_clients() {
  sessions_.visit_each([&](Session& session) {
    if (session.fd() >= 0 && net::peer_vanished(session.fd(), 2 * config_.timeouts.keepalive)) {
      session.close();
    }
  });
}

// Those who read least pay, rather than whoever comes next.
void Worker::shed_memory() {
  std::vector<std::pair<size_t, Session*>> laggards;
  sessions_.visit_each([&](Session& session) {
    if (const size_t unread = session.unread_bytes(); unread >= kLagBytes)
      laggards.emplace_back(unread, &session);
  });
  std::sort(laggards.begin(), laggards.end(), std::greater<>());
  for (const auto& [unread, session] : laggards) {
    if (!context_.is_short_of_memory()) return;
    log::warning("closed a client that does not read: limits.buffered_bytes is reached");
    context_.stats.refusals.add(observe::Limit::kBufferedBytes);
    session->close();
  }
}

}  // namespace kubefront::server
