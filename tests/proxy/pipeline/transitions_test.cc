// Each row of the watch's table, caused from outside as a backend, the pacer or the clock would.
#include "tests/proxy/pipeline/watch_rig.h"

namespace kubefront::watch {

void PrintTo(const Transition& row, std::ostream* out) {
  *out << to_string(row.from) << " on event " << static_cast<int>(row.event);
}

}  // namespace kubefront::watch

namespace kubefront::pipeline {
namespace {

using watch::Event;
using watch::State;

class Transition : public Rig,
                   public testing::WithParamInterface<watch::Transition>,
                   private exchange::Attempt::Listener,
                   private watch::Subscriber {
 protected:
  Transition() {
    request_.caller.emplace(alice_.client.credentials, request_.head);
    first_.begin(*route_.pick(0));
    call().answer(200, kJson);
  }
  ~Transition() override { watch_->cancel(); }

  size_t backend() const { return network_.calls.back().backend; }
  void evacuate_all() {
    for (size_t i = 0; i < 3; ++i) backends_.backends[i].usable = false;
    publish();
  }
  // Nothing here turns the loop after its last step, so the pacer does not run ahead.
  void reach(State state, Event next) {
    if (next == Event::kStayed) {
      evacuate(backend(), MoveReason::kFrozen);
      return clock_.settle();
    }
    if (state == State::kStreaming) return;
    if (state == State::kFollowing) return watch_->follow(0);
    if (state == State::kLeaving) return evacuate(backend(), MoveReason::kUnready);
    call().fail();
    if (state == State::kBackingOff) evacuate_all();
    if (state != State::kQueued) clock_.settle();
  }

  void cause(State from, Event what) {
    fake::Stream& upstream = network_.calls.back();
    if (from == State::kFollowing && what != Event::kEnded) {
      return watch_->stop_following(what == Event::kAskAgain);
    }
    switch (what) {
      case Event::kJoined: return watch_->follow(0);
      case Event::kEvicted: return evacuate(backend(), MoveReason::kUnready);
      case Event::kSpared: restore(backend()); return clock_.settle();
      case Event::kTurn: return clock_.settle();
      case Event::kLost: return upstream.fail();
      case Event::kRefused:
        return from == State::kResuming ? upstream.answer(429) : upstream.write(kTooOld);
      case Event::kAskAgain: return upstream.write(event("BOOKMARK", 2));
      case Event::kStayed: return upstream.answer(403);
      case Event::kAccepted: return upstream.answer(200, kJson);
      case Event::kNoBackend: evacuate_all(); return upstream.answer(500);
      case Event::kTimeout: return clock_.turn_after(from == State::kResuming ? 5s : 250ms);
      case Event::kEnded: return watch_->cancel();
    }
  }

  watch::State state() const { return watch_->state(); }

 private:
  static http::Head watch_request() {
    http::Head head;
    head.set_method("GET");
    head.set_target(kWatch);
    return head;
  }

  void on_stream() override { first_.send_head(""); }
  void on_response_head(http::Head& head, bool /*end*/) override {
    watch::Subscriber& subscriber = *this;
    watch_.emplace(first_, head, subscriber, alice_.client.quota.memory, caches_);
  }
  void on_attempt_failed(http::Failure /*failure*/) override { FAIL(); }

  bool on_event(const kube::WatchEvent& seen) override {
    return seen.type != kube::EventType::kBookmark;
  }
  void on_bytes(std::string_view /*bytes*/) override {}
  void on_watch_ended(Ending /*ending*/) override { FAIL() << "no row's cause should end it"; }
  size_t unread_bytes() override { return 0; }
  void on_pause() override {}
  void on_own_connection_left() override {}
  void on_new_stream() override {}
  void on_backend_left() override {}
  bool has_followers() const override { return false; }

  request::RequestInfo request_{watch_request(), true, clock_.now()};
  route::Route route_{pipeline_.cluster(), alice_.client.affinity, request_};
  exchange::Attempt first_{route_, *this};
  watch::CacheNotes caches_;
  std::optional<watch::ResumableWatch> watch_;
};

TEST_P(Transition, LeadsWhereTheTableSays) {
  const auto [from, what, to] = GetParam();
  reach(from, what);
  ASSERT_EQ(state(), from);
  const size_t asked = network_.calls.size();
  cause(from, what);
  ASSERT_EQ(state(), to);

  const bool parks_it = what == Event::kAskAgain && from != State::kFollowing;
  const bool keeps_it =
      (to == State::kStreaming || to == State::kLeaving) && what != Event::kStayed;
  EXPECT_EQ(network_.calls[asked - 1].handler != nullptr, keeps_it || parks_it);
  if (to == State::kResuming) {
    EXPECT_EQ(calls(), asked + 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Watch, Transition, testing::ValuesIn(watch::kTransitions));

}  // namespace
}  // namespace kubefront::pipeline
