#pragma once

#include <functional>
#include <thread>

#include "proxy/server/arrival.h"
#include "proxy/server/credentials.h"

namespace kubefront::server {

// A thread that serves the connections it is given. It shares nothing that changes with other
// workers. Every public member is for the main thread, and only posts to the worker's loop.
class Worker final : private Session::Host {
 public:
  enum class Farewell : uint8_t { kShutdown, kUpgrade };

  Worker(const config::Config& config, std::shared_ptr<const Credentials> credentials,
         size_t worker_count);
  // Closes what is still open, and waits for the thread.
  ~Worker();

  void serve(Descriptor socket, TicketPtr ticket, const net::Address& peer);
  void reconfigure(const config::Config& config, std::shared_ptr<const Credentials> credentials);
  void update(const upstream::Roster& roster);
  // Lets requests finish, and ends watches cleanly.
  void drain(Farewell farewell);
  // Calls `receive` on the worker's thread.
  void copy_stats(std::function<void(const observe::Stats&)> receive);

 private:
  exchange::Context& context() override { return context_; }
  const tls::Context& serving_tls() const override { return *credentials_->serving; }
  void terminate(std::unique_ptr<net::Transport> transport, TicketPtr ticket) override;
  void pass_through(Descriptor socket, TicketPtr ticket) override;
  void queue_handshake(Arrival& arrival) override;
  void remove(Session& session) override { loop_.dispose(sessions_.take(session)); }

  void run();
  void admit(Descriptor socket, TicketPtr ticket, const net::Address& peer);
  void apply_config();
  void apply_credentials(std::shared_ptr<const Credentials> credentials);
  void begin_drain(Farewell farewell);
  void run_handshakes();
  void sweep();
  void drop_vanished_clients();
  void shed_memory();

  net::Loop loop_;
  config::Config config_;
  http::ServerLimits server_limits_;
  std::shared_ptr<const Credentials> credentials_;
  upstream::Environment environment_;
  exchange::Context context_;
  OwnerSet<Session> sessions_;
  IntrusiveList<Arrival, ByAge> arrivals_;
  IntrusiveList<Arrival, InHandshakeQueue> handshake_queue_;
  size_t arrival_count_ = 0;
  net::Task handshake_task_;
  net::Timer sweeper_;
  TimePoint next_housekeeping_ = kLongAgo;
  TimePoint next_trim_ = kLongAgo;
  TimePoint next_decay_ = kLongAgo;
  TimePoint evict_from_ = TimePoint::max();  // while draining
  std::thread thread_;
};

}  // namespace kubefront::server
