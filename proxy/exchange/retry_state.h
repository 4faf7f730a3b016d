#pragma once

#include <variant>

#include "proxy/exchange/attempt.h"
#include "proxy/exchange/retry_budget.h"
#include "proxy/exchange/retry_reason.h"
#include "proxy/kube/replies.h"
#include "proxy/request/local_reply.h"

namespace kubefront::exchange {

// For a request that is safe to send again, and that no backend is left for.
request::LocalReply unavailable(const route::Route& route);

// For a write that an apiserver may have run.
request::LocalReply unknown_fate();

// Decides whether and where one request is tried again. A write is never applied twice: it is
// repeated only on proof that the backend has not run it. `retry_apply` makes one exception.
class RetryState {
 public:
  using Decision = std::variant<upstream::Host*, request::LocalReply>;

  explicit RetryState(RetryBudget& budget) : budget_(budget) {}

  // Before the first attempt, since a 401 turns the caller into a stranger.
  void set_payer(const Payer& payer) { payer_ = payer; }
  Decision decide(RetryReason reason, const Attempt& failed, bool has_whole_body);
  // After a partial failure. Null if the client is to get that answer.
  upstream::Host* seek_second_opinion(kube::PartialFailure cause, const Attempt& refused);
  // Call for the answer that the client gets.
  void note_final_answer(int status, route::Route& route);
  // No later answer of ours may then say that it is safe to send again.
  bool write_may_have_run() const { return write_may_have_run_; }
  // A response was malformed or cut short, which the last word to the client should say.
  void note_bad_response() { saw_bad_response_ = true; }

 private:
  bool take_from_budget(route::Route& route);
  upstream::Host* pick_next(RetryReason reason, const Attempt& failed);

  RetryBudget& budget_;
  uint64_t tried_ = 0;
  uint64_t refused_by_ = 0;  // those that have had a partial failure
  Payer payer_;
  kube::PartialFailure refusal_{};
  uint8_t second_chances_ = 3;
  bool saw_bad_response_ = false;
  bool write_may_have_run_ = false;
};

}  // namespace kubefront::exchange
