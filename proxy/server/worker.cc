#include "proxy/server/worker.h"

#include <pthread.h>

#include <algorithm>

#include "proxy/base/log.h"
#include "proxy/net/descriptor_budget.h"
#include "proxy/net/socket.h"
#include "proxy/server/passthrough_session.h"
#include "proxy/server/terminated_session.h"

namespace kubefront::server {
namespace {

constexpr Duration kSweepInterval = 250ms;
static_assert(kSweepInterval <= observe::CallerTable::kMaxDelay);
const Metric kAccepted({"connections_accepted_total", "/connections_accepted",
                        "Client connections accepted."});
const Metric kOpenConnections({"open_connections", "/connections", "Client connections open."});
const Metric kBufferedBytes({"buffered_bytes", "/buffered_bytes",
                             "Bytes held for clients and backends."});

}  // namespace

Worker::Worker(const config::Config& config, route::KeyringPtr keyring, Shared& shared)
    : shared_(shared),
      pipeline_(connector_, shared.pipeline),
      sweeper_(loop_, Callback::to<&Worker::sweep>(this)) {
  configure(config, std::move(keyring));
  thread_ = std::thread([this] { run(); });
}

void Worker::stop() {
  loop_.post([this] { loop_.stop(); });
  if (thread_.joinable()) thread_.join();
}

void Worker::run() {
  pthread_setname_np(pthread_self(), "kubefront-work");
  sweep();
  loop_.run();
  // Here, since buffers belong to the thread.
  while (!sessions_.empty()) sessions_.any().close();
  for (const auto& host : pipeline_.cluster().hosts()) host->close_connections("stopping");
  loop_.finish_turn();
}

void Worker::serve(Descriptor socket, PermitPtr permit, const net::Address& peer) {
  // std::function needs something that it can copy.
  auto moved =
      std::make_shared<std::pair<Descriptor, PermitPtr>>(std::move(socket), std::move(permit));
  loop_.post([this, moved, peer] {
    pipeline_.counts().add(kAccepted);
    make_room();
    Session::Owner& worker = *this;
    sessions_
        .add(std::make_unique<HandshakeSession>(worker, handshakes_, std::move(moved->first),
                                                std::move(moved->second)))
        .start(peer.ip());
  });
}

void Worker::reconfigure(const config::Config& config, route::KeyringPtr keyring) {
  loop_.post([this, config, keyring = std::move(keyring)] { configure(config, keyring); });
}

void Worker::update(const upstream::BackendSet& backends) {
  loop_.post([this, backends] { pipeline_.cluster().update(backends); });
}

void Worker::drain(DrainReason reason) {
  loop_.post([this, reason] { begin_drain(reason); });
}

void Worker::set_rules(const admit::RuleSetPtr& rules, std::function<void()> done) {
  loop_.post([this, rules, done = std::move(done)] {
    sessions_.visit_each([](Session& session) { session.on_rules_changed(); });
    pipeline_.set_rules(rules, done);
  });
}

void Worker::measure(const config::Match& match,
                     std::function<void(const admit::Impact&)> receive) {
  loop_.post([this, match, receive = std::move(receive)] {
    admit::Impact impact = pipeline_.measure(match);
    sessions_.visit_each([&](const Session& session) { session.measure(match, impact); });
    receive(impact);
  });
}

void Worker::copy_stats(std::function<void(const observe::Stats&)> receive) {
  loop_.post([this, receive = std::move(receive)] {
    pipeline_.flush_traffic();
    observe::Stats stats = pipeline_.stats();
    stats.counts.add(kBufferedBytes, static_cast<int64_t>(memory().used_here()));
    stats.counts.add(kOpenConnections, static_cast<int64_t>(sessions_.size()));
    receive(stats);
  });
}

void Worker::add_open_requests(std::shared_ptr<observe::CallerSnapshot> snapshot,
                               std::function<void()> done) {
  loop_.post([this, snapshot = std::move(snapshot), done = std::move(done)] {
    pipeline_.add_open_requests(*snapshot);
    done();
  });
}

void Worker::configure(const config::Config& config, route::KeyringPtr keyring) {
  config_ = config;
  const config::Limits& limits = config_.limits;
  // Each worker sets these limits of the process to the same values.
  shared_.shedding.memory.limit = limits.buffered_bytes;
  shared_.pipeline.routing.pace.set_rate(static_cast<double>(limits.watch_moves_per_second));
  // What we choose to hold, for speed, must never be what gets a client shed.
  http::limit_window_growth(limits.buffered_bytes / 4);
  server_limits_ = {.header_bytes = limits.header_bytes,
                    .url_bytes = limits.url_bytes,
                    .streams = limits.streams_per_connection,
                    .resets_per_second = limits.resets_per_second,
                    .control_frames_per_second = limits.control_frames_per_second,
                    .continuation_frames = limits.continuation_frames,
                    .head_timeout = config_.timeouts.request_head,
                    .idle_timeout = config_.timeouts.client_idle};
  pipeline_.configure(std::move(keyring));
}

void Worker::terminate(std::unique_ptr<net::Transport> transport, PermitPtr permit) {
  Session::Owner& worker = *this;
  sessions_.add(std::make_unique<TerminatedSession>(worker, server_limits_, std::move(transport),
                                                    std::move(permit)));
}

void Worker::pass_through(Descriptor socket, PermitPtr permit) {
  Session::Owner& worker = *this;
  sessions_.add(std::make_unique<PassthroughSession>(worker, std::move(socket), std::move(permit)))
      .start();
}

void Worker::begin_drain(DrainReason reason) {
  sessions_.visit_each([](Session& session) { session.drain(); });
  shut_down_at_ = loop_.now();
  route::Pace& pace = shared_.pipeline.routing.pace;
  if (reason == DrainReason::kShutdown) {
    return pace.set_rate(static_cast<double>(config_.limits.watch_moves_per_second));
  }

  size_t to_end = pipeline_.counts().of(watch::kFollowers);
  for (const auto& host : pipeline_.cluster().hosts()) {
    to_end += host->load(upstream::Work::kWatch) + host->load(upstream::Work::kTunnel);
  }
  pace.add_to_handover(to_end);
  // Any passthrough connection may be somebody's shell.
  if (config_.mode == config::Mode::kPassthrough) {
    const Duration deadline = config_.timeouts.upgrade;
    shut_down_at_ += std::max<Duration>(deadline / 2, deadline - 1min);
  }
}

void Worker::sweep() {
  const TimePoint now = loop_.now();
  const bool draining = shut_down_at_ != TimePoint::max();
  sessions_.visit_each([&](Session& session) {
    if (draining) session.drain();
    session.check_deadlines();
  });
  if (now >= shut_down_at_) pipeline_.cluster().begin_shutdown();
  pipeline_.sweep();
  constexpr size_t kMaxUnproven = 4096;  // each is a TLS handshake for an apiserver
  const size_t descriptors = net::descriptor_ceiling(net::DescriptorUse::kClient);
  shared_.pipeline.admission.set_connection_limits(std::min(kMaxUnproven, descriptors / 4) + 1,
                                                   descriptors / 2 + 1);
  memory().borrow_anew();
  make_room();
  if (now >= next_housekeeping_) {
    next_housekeeping_ = now + std::min<Duration>(10s, config_.timeouts.keepalive / 2);
    drop_vanished_clients();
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

// In passthrough, clients cannot be told apart.
void Worker::make_room() {
  if (config_.mode == config::Mode::kTerminate &&
      shared_.connections.is_nearly_full(config_.limits.connections)) {
    shedder_.make_room();
  }
}

}  // namespace kubefront::server
