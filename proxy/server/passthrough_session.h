#pragma once

#include <optional>

#include "proxy/net/relay.h"
#include "proxy/server/session.h"

namespace kubefront::server {

// A client whose TLS goes to a backend untouched. It cannot be moved, only closed.
class PassthroughSession final : public Session,
                                 private upstream::ActiveRequest,
                                 private route::Paced {
 public:
  PassthroughSession(Session::Owner& worker, Descriptor client, PermitPtr permit);

  // Closes if it is blocked, or no backend is left.
  void start();

  void check_deadlines() override;
  int fd() const override { return client_.get(); }
  void close() override;
  void on_rules_changed() override { worker_.loop().defer_in_batches(reconsider_soon_); }
  void measure(const config::Match& match, admit::Impact& impact) const override;

 private:
  bool follow_rules(bool is_new);
  void reconsider() { follow_rules(false); }
  void dial_next();
  void on_dial_over();
  void on_dial_failed(int error);
  void on_eviction(upstream::MoveReason reason) override;
  void on_turn() override;
  bool may_close_now() const;

  route::ClusterView& cluster_;
  Descriptor client_;
  Descriptor backend_;
  std::optional<net::Readiness> dialing_;
  std::optional<net::Relay> relay_;
  admit::RulePtr rule_;
  net::Task reconsider_soon_{Callback::to<&PassthroughSession::reconsider>(this)};
  uint64_t tried_ = 0;
  TimePoint dialed_at_;
  std::optional<TimePoint> evicted_since_;
};

}  // namespace kubefront::server
