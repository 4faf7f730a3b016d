#include "proxy/health/health.h"

#include <gtest/gtest.h>
#include "proxy/health/round_trip.h"

namespace kubefront::health {
namespace {

using kube::Readiness;
using Silence = Health::Silence;

class HealthTest : public testing::Test {
 protected:
  BackendState answer(int status, Readiness readiness, Duration after = 1s) {
    return note({.status = status, .verdict = {readiness}}, after);
  }
  BackendState note(const ProbeResult& result, Duration after = 1s) {
    health_.note_probe(result, now_ += after, {.usable = true});
    return health_.state();
  }
  Silence stay_silent(int ticks, bool another_answers) {
    for (int i = 0; i < ticks; ++i) health_.note_silence(250ms, another_answers);
    return health_.silence();
  }

  config::Health settings_;
  Health health_{settings_};
  TimePoint now_;
};

TEST_F(HealthTest, RiseAndFallCountChecksInARow) {
  settings_.rise = 2;
  EXPECT_EQ(answer(200, Readiness::kReady), BackendState::kReady);
  EXPECT_EQ(answer(500, Readiness::kUnready), BackendState::kReady);
  EXPECT_EQ(answer(200, Readiness::kReady), BackendState::kReady);
  EXPECT_EQ(answer(500, Readiness::kUnready), BackendState::kReady);
  EXPECT_EQ(note({.kind = ProbeResult::Kind::kUnanswered}), BackendState::kUnready);
  EXPECT_EQ(answer(200, Readiness::kReady), BackendState::kUnready);
  EXPECT_EQ(answer(200, Readiness::kReady), BackendState::kReady);
}

TEST_F(HealthTest, AShutdownCountsAtOnceAndLastsUntilItAnswersAgain) {
  answer(200, Readiness::kReady);
  EXPECT_EQ(answer(500, Readiness::kStopping), BackendState::kStopping);
  EXPECT_EQ(note({.kind = ProbeResult::Kind::kUnreachable}), BackendState::kDown);
  EXPECT_TRUE(health_.is_leaving());
  EXPECT_EQ(answer(500, Readiness::kStarting), BackendState::kStarting);
  EXPECT_FALSE(health_.is_leaving());
}

TEST_F(HealthTest, AStartingBackendNeverBecomesOneToFailOpenOntoBySayingNothing) {
  answer(500, Readiness::kStarting);
  EXPECT_EQ(note({.kind = ProbeResult::Kind::kUnanswered}), BackendState::kStarting);
}

TEST_F(HealthTest, ARefusedProbeIsASetUpFaultUnlessTheApiserverHasJustStarted) {
  answer(200, Readiness::kReady);
  EXPECT_EQ(answer(403, Readiness::kProbeRefused), BackendState::kReady);
  EXPECT_NE(health_.reason().find("403"), std::string::npos);
  note({.kind = ProbeResult::Kind::kUnreachable});
  EXPECT_EQ(answer(403, Readiness::kProbeRefused), BackendState::kStarting);
  EXPECT_EQ(answer(403, Readiness::kProbeRefused), BackendState::kStarting);
  EXPECT_EQ(answer(403, Readiness::kProbeRefused, 5s), BackendState::kUnverified);
  EXPECT_EQ(answer(403, Readiness::kProbeRefused, 5min), BackendState::kUnverified);
  EXPECT_EQ(answer(200, Readiness::kReady), BackendState::kReady);
}

TEST_F(HealthTest, SilenceAloneMeansFrozenAndThenDead) {
  answer(200, Readiness::kReady);
  EXPECT_EQ(stay_silent(3, true), Silence::kNone);
  EXPECT_EQ(stay_silent(1, true), Silence::kFrozen);
  EXPECT_EQ(health_.state(), BackendState::kFrozen);
  EXPECT_EQ(stay_silent(28, true), Silence::kDead);
  health_.note_heard();
  EXPECT_EQ(health_.state(), BackendState::kReady);
}

TEST_F(HealthTest, SilenceTogetherNeverMeansDeadEvenIfAnotherWakesFirst) {
  answer(200, Readiness::kReady);
  stay_silent(2, true);
  EXPECT_EQ(stay_silent(20, false), Silence::kNone);
  EXPECT_EQ(stay_silent(200, false), Silence::kUnheard);
  EXPECT_EQ(stay_silent(8, true), Silence::kUnheard);
}

TEST(RoundTrip, IsLateOnlyBesideItsOwnBest) {
  for (const Duration best : {Duration(200us), Duration(1200ms)}) {
    RoundTrip trip;
    TimePoint now(1h);
    const auto is_late_after = [&](Duration took) {
      trip.note_ping(now);
      trip.note_pong(now += took);
      return trip.is_late(now);
    };
    EXPECT_FALSE(is_late_after(best));
    EXPECT_FALSE(is_late_after(best + 1ms));
    EXPECT_TRUE(is_late_after(2 * best + 20ms));
    EXPECT_FALSE(is_late_after(best));
    trip.note_ping(now);
    EXPECT_TRUE(trip.is_late(now += 2 * best + 20ms)) << "while it is awaited";

    // The route has become longer for good.
    for (const TimePoint end = now + 130s; now < end; now += 250ms) is_late_after(2 * best + 20ms);
    EXPECT_FALSE(is_late_after(2 * best + 20ms));
  }
}

}  // namespace
}  // namespace kubefront::health
