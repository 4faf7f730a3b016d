#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "proxy/admit/queued_list.h"
#include "proxy/admit/reviewer.h"
#include "proxy/base/memory_account.h"

namespace kubefront::admit {

// What one worker admits requests by.
struct Policies {
  Policies(route::ClusterView& view, Shared& process) : cluster(view), shared(process) {}

  route::ClusterView& cluster;
  Shared& shared;
  RuleSetPtr rules;  // null if there are none
  Reviewer reviewer{cluster, shared, rules};
};

// What admission keeps for one client connection.
struct ClientQuota {
  Policies& policies;
  MemoryAccount& memory;
  RuleSet::Candidates rules;
  size_t own_connections = 0;  // to backends, which its requests have to themselves
};

struct Pass {};
struct Suspend {};
using Verdict = std::variant<Pass, Suspend, request::LocalReply>;

// One request's admission, and what the request holds until its end. The steps are, in order:
//
//   memory -> rules -> throttle -> list queue -> proof of its token -> a backend connection
//
// A step that cannot pass the request holds it in its Wait, and runs again when that is woken.
class Admission {
 public:
  // After Suspend, `on_wake` follows, and is to call admit() again.
  Admission(ClientQuota& quota, request::RequestInfo& request, Callback on_wake)
      : quota_(quota), request_(request), on_wake_(on_wake), charge_(quota.memory) {}

  Verdict admit();
  // After the rules have changed, or what we know of its token. A reply means that it must end.
  std::optional<request::LocalReply> reconsider();
  void release();
  // Once it has passed or been released. Null if it has not waited.
  std::unique_ptr<Wait> take_wait() { return std::move(wait_); }

  // The response, as far as admission learns from it. A reply is sent in its place.
  std::optional<request::LocalReply> note_head(const http::Head& head);
  void note_bytes(size_t bytes);
  void note_list_complete();
  // An open watch is what a cluster needs, not traffic in flight, so it is not charged as such.
  void note_watching();
  void release_connection();

 private:
  // A request's hold on the throttle of a rule.
  struct Throttled {
    Throttled(RulePtr by, uint64_t key, TimePoint now)
        : rule(std::move(by)), permit(rule->throttle(), key, now) {}

    RulePtr rule;
    Throttle::Permit permit;
    bool has_waited = false;
  };

  Verdict charge_memory();
  Verdict apply_rules();
  Verdict pass_throttle();
  Verdict queue_list();
  Verdict await_proof();
  Verdict take_connection();

  Decision decide();
  std::optional<request::LocalReply> refusal_by(const Decision& decision);
  bool follow(const Decision& decision);
  bool waits_for_name(bool needs_name);
  bool has_connection(bool has_body);

  // Joins the gate's line if it must.
  template <class Ticket>
  bool enter(Ticket& ticket) {
    return ticket.enter() || ticket.enter(&wait());
  }
  Wait& wait();

  Policies& policies() const { return quota_.policies; }
  request::Principal& principal() const { return *request_.caller->principal(); }
  TimePoint now() const { return policies().cluster.loop().now(); }

  ClientQuota& quota_;
  request::RequestInfo& request_;
  Callback on_wake_;
  MemoryCharge charge_;
  // Most requests need none of these. The Wait is first, since the tickets point to it.
  std::unique_ptr<Wait> wait_;
  std::unique_ptr<TokenTurn> token_turn_;  // to have its token reviewed, or to prove it
  std::unique_ptr<Review> review_;
  std::unique_ptr<Throttled> throttled_;
  std::unique_ptr<QueuedList> list_;
  std::unique_ptr<Gate<EntryConnections>::Ticket> entry_connection_;
  std::unique_ptr<Gate<OwnConnections>::Ticket> own_connection_;
  std::optional<request::Naming> own_review_;  // how the one that it has waited for ended
  uint8_t next_step_ = 0;
  bool is_counted_ = false;
  bool is_exempt_ = false;
  bool is_admitted_ = false;
  bool is_connected_ = false;  // it counts in ClientQuota::own_connections
};

}  // namespace kubefront::admit
