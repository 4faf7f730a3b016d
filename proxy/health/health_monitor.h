#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proxy/health/health_report.h"
#include "proxy/upstream/backend.h"
#include "proxy/upstream/connector.h"

namespace kubefront::health {

struct NamedAddress {
  std::string name;
  net::Address address;
};

// Checks every backend, weighs each one's health against the others', and publishes the result.
// It runs off the workers, so that their load cannot pass for a backend's silence.
class HealthMonitor {
 public:
  using Publish = std::function<void(const upstream::BackendSet&)>;

  HealthMonitor(upstream::Connector& connector, Publish publish);
  ~HealthMonitor();

  void set_backends(const std::vector<NamedAddress>& backends);
  // Holds for an address that is not a backend yet, too.
  void set_draining(const std::string& address, bool draining);
  const std::vector<std::string>& draining() const { return draining_; }
  // For new credentials.
  void reconnect();

  bool all_checked() const;
  bool any_usable() const;
  // Empty if we can serve.
  std::string not_ready_reason() const;
  bool is_failing_open() const { return failing_open_; }
  std::vector<BackendReport> describe() const;
  const std::deque<StateChange>& recent_changes() const { return changes_; }

 private:
  struct Member;

  void tick();
  void listen_for_silence(Member& member, Duration step);
  void review();
  void note_state(Member& member);
  void decide_who_is_usable();
  void decide_evacuation(Member& member);
  void drop_removed();
  bool is_draining(const Member& member) const;
  template <class Test>
  bool any_other(const Member& member, const Test& test) const;

  upstream::Connector& connector_;
  Publish publish_;
  std::vector<std::unique_ptr<Member>> members_;
  std::vector<std::string> draining_;
  std::deque<StateChange> changes_;
  upstream::BackendSet published_;
  net::Timer ticker_;
  net::Task review_soon_;
  TimePoint last_tick_;
  bool failing_open_ = false;
};

}  // namespace kubefront::health
