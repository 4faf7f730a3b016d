#pragma once

#include <functional>
#include <thread>

#include "proxy/server/cache_trimmer.h"
#include "proxy/server/handshake_queue.h"
#include "proxy/server/load_shedder.h"

namespace kubefront::server {

// A thread that serves the connections it is given. With other workers it shares only the count of
// connections, a few atomic counters and pipeline::Shared. Its public members are for the main
// thread, and post to the worker's loop.
class Worker final : private Session::Owner {
 public:
  enum class DrainReason : uint8_t { kShutdown, kUpgrade };

  Worker(const config::Config& config, cluster::CredentialsPtr credentials,
         ConnectionLimiter& limiter, pipeline::Shared& shared);
  // Closes what is still open, and waits for the thread.
  ~Worker();

  void serve(Descriptor socket, PermitPtr permit, const net::Address& peer);
  void reconfigure(const config::Config& config, cluster::CredentialsPtr credentials);
  void update(const upstream::BackendSet& backends);
  // Lets requests finish, and ends watches cleanly.
  void drain(DrainReason reason);
  void set_rules(const rules::RuleSetPtr& rules);
  // These four call back on the worker's thread.
  void ping(std::function<void()> answer) { loop_.post(std::move(answer)); }
  void measure(const config::Match& match, std::function<void(const rules::Impact&)> receive);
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
  void remove(Session& session) override { loop_.dispose(sessions_.take(session)); }

  void run();
  void configure(const config::Config& config, cluster::CredentialsPtr credentials);
  void begin_drain(DrainReason reason);
  void sweep();
  void drop_vanished_clients();
  void make_room();

  net::Loop loop_;
  ConnectionLimiter& limiter_;
  const size_t worker_count_;
  config::Config config_;  // with this worker's share of the limits on the whole process
  http::ServerLimits server_limits_;
  double watch_moves_per_second_ = 0;
  upstream::Connector connector_{loop_, config_};
  pipeline::Pipeline pipeline_;
  HandshakeQueue handshakes_{loop_, config_.limits};
  OwnerSet<Session> sessions_;
  LoadShedder shedder_{loop_, sessions_, config_.limits, pipeline_.refusals()};
  uint64_t connections_accepted_ = 0;
  CacheTrimmer trimmer_;
  net::Timer sweeper_;
  TimePoint next_housekeeping_ = kLongAgo;
  TimePoint shut_down_at_ = TimePoint::max();  // while draining
  std::thread thread_;
};

}  // namespace kubefront::server
