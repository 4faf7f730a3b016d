#pragma once

#include "proxy/watch/resumable_watch.h"

namespace kubefront::watch {

// Asks an apiserver whether a follower may still have its watch. It sends the follower's own
// request at its turn, and reads only the answer's head. The follower gets its events meanwhile.
class Readmission final : public net::Disposable,
                          private exchange::Attempt::Listener,
                          private route::Paced {
 public:
  enum class Outcome : uint8_t {
    kAdmitted,
    kNotAdmitted,  // refused, or not answered
    kNotAsked,     // no backend is usable, so no events flow either
  };

  // Called once, unless it is cancelled. `slot` is that of the backend that has admitted it.
  using Done = std::function<void(Outcome outcome, unsigned slot)>;

  Readmission(const ResumableWatch& watch, Done done);

  // Nothing of the watch is used after this.
  void cancel();

 private:
  void on_turn() override;
  void on_stream() override;
  void on_response_head(http::Head& head, bool end) override;
  void on_attempt_failed(http::Failure /*failure*/) override { give_up(); }
  void on_eviction(upstream::MoveReason reason) override;
  void give_up() { finish(Outcome::kNotAdmitted); }
  void finish(Outcome outcome);

  const ResumableWatch& watch_;
  Done done_;
  exchange::Attempt attempt_;
  net::Timer timeout_;
};

}  // namespace kubefront::watch
