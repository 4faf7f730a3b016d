#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proxy/health/drains.h"
#include "proxy/health/health.h"
#include "proxy/upstream/backend.h"
#include "proxy/upstream/connector.h"

namespace kubefront::health {

struct NamedAddress {
  std::string name;
  net::Address address;
  tls::LoopGuard loop_guard = tls::LoopGuard::kNone;
};

// Checks every backend, weighs each one's health against the others', and publishes the result.
// It runs off the workers, so that their load cannot pass for a backend's silence.
class HealthMonitor {
 public:
  using Publish = std::function<void(const upstream::BackendSet&)>;

  // Hears of each answer to a check. While it says no, a backend that is out of use stays so.
  using Clearance = std::function<bool(const upstream::Backend& backend, uint32_t run)>;

  HealthMonitor(upstream::Connector& connector, Publish publish, Clearance clearance = {});
  ~HealthMonitor();

  void set_backends(const std::vector<NamedAddress>& backends);
  // Holds for an address that is not a backend yet, or no longer, too.
  void begin_drain(const Drain& drain);
  void end_drain(const std::string& address);
  // No worker has work on it.
  void note_idle(const std::string& address);
  // From the process that this one replaces. Call before the first check has ended.
  void inherit(HealthHistory history);
  // For new credentials.
  void reconnect();
  // Checks it now, if it is out of use.
  void check_again(const files::HostPort& address);

  // Whether the usable backends are short of processors, as their latest PINGs show.
  bool are_strained() const;
  // For a fresher answer to that than the usual PINGs give.
  void ping_usable();

  bool all_checked() const;
  bool any_usable() const;
  // Empty if we can serve.
  std::string not_ready_reason() const;
  bool uses_drained() const { return uses_drained_; }
  bool is_failing_open() const { return failing_open_; }
  std::vector<BackendReport> describe() const;
  const std::vector<StateChange>& recent_changes() const { return changes_; }
  const std::vector<Drain>& drains() const { return drains_.all(); }

 private:
  struct Member;
  // Only the backends of the best rank that there is are used.
  enum class Rank : uint8_t {
    kReady,
    kReadyBeforeBreak,
    kDrained,
    kUnready,
    kUnverified,
    kUnusable
  };

  void tick();
  void note_probe(Member& member, const ProbeResult& result);
  void note_break(Member& member);
  void listen_for_silence(Member& member, Duration step);
  void review();
  void note_state(Member& member);
  Rank rank_of(const Member& member) const;
  void decide_who_is_usable();
  void decide_evacuation(Member& member);
  void record_change(Member& member, BackendState state, const std::string& reason);
  void drop_removed();
  bool is_draining(const Member& member) const;
  template <class Test>
  bool any_other(const Member& member, const Test& test) const;

  upstream::Connector& connector_;
  Publish publish_;
  Clearance clearance_;
  std::vector<std::unique_ptr<Member>> members_;
  Drains drains_;
  std::vector<StateChange> changes_;
  std::vector<BackendReport> inherited_;  // each until its backend's first verdict
  upstream::BackendSet published_;
  net::Timer ticker_;
  net::Task review_soon_;
  TimePoint last_tick_;
  bool failing_open_ = false;
  bool uses_drained_ = false;
  bool last_was_drained_ = false;  // the operator has chosen an outage
};

}  // namespace kubefront::health
