#pragma once

#include <set>

#include "proxy/admin/rule_book.h"
#include "proxy/admin/state_store.h"
#include "proxy/admit/enforcer.h"
#include "proxy/health/health_monitor.h"

namespace kubefront::admin {

// Puts the rules and drains that operators have asked for in force, here or on any peer. A change
// is in force first and saved afterwards, so that a slow or full disk cannot keep a client from
// being blocked.
class OperatorState {
 public:
  enum class Standing : uint8_t {
    kInCharge,
    kHandingOver,  // a new process is starting, and commands are to wait for it
    kFollowing,    // another process of this instance has the state file
  };

  class Others {
   public:
    // For them to merge.
    virtual void spread(const Ledger& changes) = 0;
    // False only if all have said that they lack it.
    virtual bool may_have_backend(const std::string& address) const = 0;
    virtual std::vector<std::string> peers_to_remember() const = 0;

   protected:
    ~Others() = default;
  };

  // The owner updates `config` in place, and then calls reconfigure().
  OperatorState(net::Loop& loop, const config::Config& config, net::Background& files,
                admit::Enforcer& workers, health::HealthMonitor& health, Others& others);

  // Takes up what the state file holds.
  void adopt(const State& saved);
  void reconfigure();
  void set_standing(Standing standing) { standing_ = standing; }
  void note_backends(const upstream::BackendSet& backends);

  // A command's changes. They take effect at settle(), at the latest.
  void set_rule(const CommandRule& rule);
  void remove_rule(const std::string& name);
  void drain(const std::string& address, bool is_forced);
  void undrain(const std::string& address);
  // Another process's.
  void merge(const Ledger& theirs);
  // Calls back when the changes so far are in force on every worker, and saved unless
  // save_problem() says why not.
  void settle(std::function<void()> done);

  bool is_read_only() const { return standing_ != Standing::kInCharge; }
  // Throws Error if so.
  void require_writable() const;

  const Ledger& ledger() const { return ledger_; }
  const std::vector<RuleReport>& rules() const { return book_.reports(); }
  const std::string& save_problem() const { return store_.problem(); }
  bool is_disk_full() const { return store_.is_full(); }

 private:
  void note_change(const Ledger& change);
  void publish(std::function<void()> done = [] {});
  void apply_drains();
  void tick();
  bool drop_expired_rules();
  void end_drains_of_removed_backends();

  net::Loop& loop_;
  const config::Config& config_;
  admit::Enforcer& workers_;
  health::HealthMonitor& health_;
  Others& others_;
  StateStore store_;
  Ledger ledger_;
  RuleBook book_;
  size_t publishing_ = 0;  // sets of rules that are on their way to the workers
  std::vector<std::function<void()>> when_published_;
  net::Timer ticker_;
  std::set<std::string> backends_;
  std::set<std::string> removed_backends_;  // those that are still drained
  std::vector<std::string> peers_offered_;  // to the store
  TimePoint offered_at_ = kLongAgo;
  TimePoint room_checked_at_ = kLongAgo;
  bool is_unsaved_ = false;
  Standing standing_ = Standing::kInCharge;
};

}  // namespace kubefront::admin
