#pragma once

#include <memory>

#include "proxy/base/owner_set.h"
#include "proxy/http/connection.h"
#include "proxy/pipeline/pipeline.h"
#include "proxy/server/connection_limiter.h"

namespace kubefront::server {

using PermitPtr = std::unique_ptr<ConnectionLimiter::Permit>;

// How long a new client may take over each step, when its place is wanted.
inline constexpr Duration kTimeForAStep = 1s;

// A client connection in one stage of its life. Its worker owns it.
class Session : public net::Disposable, public SetMember {
 public:
  // What a session needs from its worker.
  class Owner {
   public:
    virtual net::Loop& loop() = 0;
    virtual const config::Config& config() const = 0;
    virtual pipeline::Pipeline& pipeline() = 0;
    virtual MemoryBudget& memory() = 0;
    virtual void terminate(std::unique_ptr<net::Transport> transport, PermitPtr permit) = 0;
    virtual void pass_through(Descriptor socket, PermitPtr permit) = 0;
    // The connection has proved to be another instance's.
    virtual void link_peer(net::Transport::Parts /*connection*/, const std::string& /*ip*/) {}
    // Destroys the session at the end of the turn.
    virtual void remove(Session& session) = 0;

   protected:
    ~Owner() = default;
  };

  // What it holds of the things that all clients share, and who pays for that.
  struct Usage {
    Payer payer;
    size_t bytes = 0;
    size_t moving_bytes = 0;  // those of them that are about to go, as far as one can tell
    size_t descriptors = 1;
    // Until then it has not had the time to show who it is.
    TimePoint new_until = kLongAgo;
  };

  Session(Owner& worker, PermitPtr permit)
      : worker_(worker), permit_(std::move(permit)), started_at_(worker.loop().now()) {}

  // Called a few times a second.
  virtual void check_deadlines() = 0;
  // The client's socket, or -1.
  virtual int fd() const = 0;
  virtual void drain() {}
  virtual void close() = 0;
  virtual Usage usage() { return {}; }
  // For a session that has no requests to apply the rules to.
  virtual void on_rules_changed() {}
  virtual void measure(const config::Match& /*match*/, admit::Impact& /*impact*/) const {}
  const std::string& ip() const { return permit_->ip(); }
  // No other connection has had it.
  uint64_t serial() const { return permit_->serial(); }

 protected:
  void count_refusal(config::Limit limit) {
    worker_.pipeline().counts().add(config::kRefusals, limit);
  }

  Owner& worker_;
  PermitPtr permit_;
  const TimePoint started_at_;
};

}  // namespace kubefront::server
