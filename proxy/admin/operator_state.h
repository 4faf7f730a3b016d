#pragma once

#include "proxy/admin/rule_book.h"
#include "proxy/admin/state_store.h"
#include "proxy/admit/enforcer.h"
#include "proxy/health/health_monitor.h"

namespace kubefront::admin {

// The rules and drains that operators have asked for. A change is in force first and saved
// afterwards, so that a slow or full disk cannot keep a client from being blocked.
class OperatorState {
 public:
  enum class Standing : uint8_t {
    kInCharge,
    kHandingOver,  // a new process is reading the state, so changes would be lost
    kFollowing,    // it applies what that process saves, to the connections that remain here
  };

  // The owner updates `config` in place, and then calls reconfigure().
  OperatorState(net::Loop& loop, const config::Config& config, net::Background& files,
                admit::Enforcer& workers, health::HealthMonitor& health);

  // Takes up the state of the file, or one that an earlier process could not save.
  void adopt(State state, bool is_saved);
  void reconfigure();
  void set_standing(Standing standing) { standing_ = standing; }

  // These two take effect at settle(), at the latest.
  void set_rules(std::vector<CommandRule> rules) { rules_ = std::move(rules); }
  void set_draining(const std::string& address, bool draining);
  // Calls back when the changes so far are in force on every worker, and saved unless
  // save_problem() says why not.
  void settle(std::function<void()> done);

  bool is_read_only() const { return standing_ != Standing::kInCharge; }
  // Throws Error if so.
  void require_writable() const;

  const std::vector<CommandRule>& command_rules() const { return rules_; }
  const std::vector<RuleReport>& rules() const { return book_.reports(); }
  State state() const { return {rules_, drained()}; }
  const std::string& save_problem() const { return store_.problem(); }

 private:
  std::vector<std::string> drained() const;
  void publish(std::function<void()> done = [] {});
  void tick();
  bool drop_expired_rules();

  net::Loop& loop_;
  const config::Config& config_;
  admit::Enforcer& workers_;
  health::HealthMonitor& health_;
  StateStore store_;
  std::vector<CommandRule> rules_;
  RuleBook book_;
  net::Timer ticker_;
  std::optional<std::vector<std::string>> drains_offered_;  // to the store
  TimePoint offered_at_ = kLongAgo;
  Standing standing_ = Standing::kInCharge;
};

}  // namespace kubefront::admin
