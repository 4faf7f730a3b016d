#pragma once

#include <functional>
#include <thread>

#include "proxy/server/handshake_queue.h"
#include "proxy/server/load_shedder.h"

namespace kubefront::server {

// What all workers have in common: the limits of the process, and its tables.
struct Shared {
  Shared(const config::Config& config, size_t workers) : connections(config, workers) {}

  ConnectionLimiter connections;
  Handshakes handshakes;
  LoadShedder::Shared shedding{connections};
  pipeline::Shared pipeline;
  // Called on a worker. Set it before the first connection.
  std::function<void(net::Transport::Parts, const std::string& ip)> on_peer;
};

// A thread that serves the connections it is given. Its public members are for the main thread, and
// post to the worker's loop.
class Worker final : private Session::Owner {
 public:
  enum class DrainReason : uint8_t { kShutdown, kUpgrade };

  Worker(const config::Config& config, route::KeyringPtr keyring, Shared& shared);
  ~Worker() { stop(); }
  // Closes what is still open, and waits for the thread.
  void stop();

  void serve(Descriptor socket, PermitPtr permit, const net::Address& peer);
  void reconfigure(const config::Config& config, route::KeyringPtr keyring);
  void update(const upstream::BackendSet& backends);
  // Lets requests finish, and ends watches cleanly.
  void drain(DrainReason reason);
  // These call back on the worker's thread.
  void set_rules(const admit::RuleSetPtr& rules, std::function<void()> done);
  void ping(std::function<void()> answer) { loop_.post(std::move(answer)); }
  void measure(const config::Match& match, std::function<void(const admit::Impact&)> receive);
  void copy_stats(std::function<void(const observe::Stats&)> receive);
  void add_open_requests(std::shared_ptr<observe::CallerSnapshot> snapshot,
                         std::function<void()> done);

 private:
  net::Loop& loop() override { return loop_; }
  const config::Config& config() const override { return config_; }
  pipeline::Pipeline& pipeline() override { return pipeline_; }
  MemoryBudget& memory() override { return shedder_.memory(); }
  void terminate(std::unique_ptr<net::Transport> transport, PermitPtr permit) override;
  void pass_through(Descriptor socket, PermitPtr permit) override;
  void link_peer(net::Transport::Parts connection, const std::string& ip) override {
    shared_.on_peer(std::move(connection), ip);
  }
  void remove(Session& session) override { loop_.dispose(sessions_.take(session)); }

  void run();
  void configure(const config::Config& config, route::KeyringPtr keyring);
  void begin_drain(DrainReason reason);
  void sweep();
  void drop_vanished_clients();
  void make_room();

  net::Loop loop_;
  Shared& shared_;
  config::Config config_;
  http::ServerLimits server_limits_;
  upstream::Connector connector_{loop_, config_};
  pipeline::Pipeline pipeline_;
  HandshakeQueue handshakes_{loop_, config_.limits, shared_.handshakes};
  OwnerSet<Session> sessions_;
  LoadShedder shedder_{loop_, sessions_, pipeline_.counts(), shared_.shedding};
  net::Timer sweeper_;
  TimePoint next_housekeeping_ = kLongAgo;
  TimePoint shut_down_at_ = TimePoint::max();  // while draining
  std::thread thread_;
};

}  // namespace kubefront::server
