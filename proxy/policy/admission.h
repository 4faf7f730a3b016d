#pragma once

#include "proxy/lists/queued_list.h"
#include "proxy/naming/awaited_name.h"
#include "proxy/policy/connection_share.h"
#include "proxy/rules/rule_set.h"
#include "proxy/rules/throttle_permit.h"

namespace kubefront::policy {

// What one worker admits requests by.
struct Policies {
  const config::Config& config;
  naming::TokenReviewer& reviewer;
  lists::QueuedList::Context lists;
  rules::RuleSetPtr rules;  // null if there are none
};

// What one client connection uses of the things that all share.
struct ClientQuota {
  Policies& policies;
  MemoryAccount& memory;
  ConnectionShare::Client connections;
  rules::RuleSet::Candidates rules;
};

// One request's admission, and what it holds until its end. Its steps are, in order:
//
//   memory -> rules -> throttle -> list queue -> a backend connection
class Admission : private ConnectionShare::Permit, private lists::QueuedList::Owner {
 public:
  Admission(ClientQuota& quota, request::RequestInfo& request)
      : Permit(quota.connections, request),
        quota_(quota),
        request_(request),
        charge_(quota.memory) {}

  // After Suspend, on_verdict() follows.
  request::Verdict admit();
  // After the rules have changed, or its token has got a name. A reply means that it must end.
  std::optional<request::LocalReply> reconsider();
  void release();
  void release_connection() { Permit::release(); }

  // The response, as far as admission learns from it.
  void note_head(const http::Head& head);
  void note_bytes(size_t bytes) {
    if (list_) list_->note_bytes(bytes);
  }
  void note_list_complete() {
    if (list_) list_->note_complete();
  }
  // An open watch is what a cluster needs, not traffic in flight, so it is not charged as such.
  void note_watching();

 protected:
  ~Admission() = default;

  virtual void on_verdict(const request::Verdict& verdict) = 0;

 private:
  request::Verdict charge_memory();
  request::Verdict apply_rules();
  request::Verdict queue_list();
  request::Verdict take_connection();

  bool may_ask_for_name() const;
  request::Verdict await_name();
  void resume(const request::Verdict& verdict) override;
  void on_admitted() override { resume(request::Pass{}); }
  void follow(const rules::Decision& decision);
  void on_list_queued() override;
  void on_list_over() override;
  Policies& policies() const { return quota_.policies; }
  net::Loop& loop() const { return policies().lists.loop; }

  ClientQuota& quota_;
  request::RequestInfo& request_;
  MemoryCharge charge_;
  // Most requests need none of these.
  std::unique_ptr<naming::AwaitedName> awaited_name_;
  std::unique_ptr<rules::ThrottlePermit> throttle_;
  std::unique_ptr<lists::QueuedList> list_;
  std::optional<naming::AwaitedName::Outcome> review_;
  uint8_t next_step_ = 0;
  bool is_exempt_ = false;
  bool is_admitted_ = false;
};

}  // namespace kubefront::policy
