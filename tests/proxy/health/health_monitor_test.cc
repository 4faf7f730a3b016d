#include "proxy/health/health_monitor.h"

#include <gtest/gtest.h>

#include "tests/proxy/fakes.h"
#include "tls/certificate.h"

namespace kubefront::health {
namespace {

using upstream::MoveReason;
using Mode = fake::Network::Mode;

const std::string kEtcdFailed = "[-]etcd failed: reason withheld\n";

class Monitor : public testing::Test {
 protected:
  Monitor() {
    log::configure({.level = log::Level::kError});
    network_.set_tls(std::make_shared<upstream::BackendTls>(tls::Pki{}, "kubernetes"));
    network_.serve = [this](fake::Stream& call) {
      if (call.target() == "/version") {
        return call.respond(200, R"({"gitVersion":")" + versions_[call.backend] + "\"}");
      }
      call.respond(failing_[call.backend].empty() ? 200 : status_, failing_[call.backend]);
    };
    monitor_.set_backends(
        {{"a", fake::Network::address_of(0)}, {"b", fake::Network::address_of(1)}});
    clock_.advance(5s);
  }

  const upstream::BackendStatus& status(size_t backend) const {
    return published_.backends.at(backend);
  }
  BackendState state(size_t backend) const { return monitor_.describe().at(backend).state; }

  fake::Clock clock_;
  config::Config config_;
  fake::Network network_{clock_.loop(), config_};
  std::array<std::string, 3> failing_;
  std::array<std::string, 3> versions_{"v1.34.3", "v1.34.3", "v1.34.3"};
  upstream::BackendSet published_;
  int status_ = 500;
  size_t publications_ = 0;
  HealthMonitor monitor_{network_, [this](const upstream::BackendSet& set) {
                           published_ = set;
                           ++publications_;
                         }};
};

TEST_F(Monitor, ABackendThatIsSilentAloneIsFrozenAfterASecondAndDeadAfterEight) {
  network_.set_mode(0, Mode::kFrozen);
  clock_.advance(900ms);
  EXPECT_TRUE(status(0).usable);
  clock_.advance(700ms);
  EXPECT_EQ(status(0).evacuate, MoveReason::kFrozen);
  EXPECT_FALSE(status(0).usable);
  clock_.advance(6s);
  EXPECT_EQ(status(0).evacuate, MoveReason::kFrozen);
  clock_.advance(1s);
  EXPECT_EQ(status(0).evacuate, MoveReason::kConnectionLost);

  network_.set_mode(0, Mode::kUp);
  clock_.advance(1s);
  EXPECT_TRUE(status(0).usable);
  EXPECT_EQ(status(0).restarted_at, kLongAgo) << "it kept its watch history";
}

TEST_F(Monitor, ASilentBackendIsToldFromADeadOneAndDatedFromItsLastWord) {
  network_.set_mode(0, Mode::kFrozen);
  clock_.advance(2s);
  EXPECT_NEAR(monitor_.describe()[0].silent_since, tls::unix_now() - 1, 2);
  const int64_t since = monitor_.describe()[0].silent_since;
  clock_.advance(25s);
  EXPECT_EQ(state(0), BackendState::kDown);
  EXPECT_EQ(monitor_.describe()[0].silent_since, since);

  network_.kill(0);
  clock_.advance(5s);
  EXPECT_EQ(state(0), BackendState::kDown);
  EXPECT_EQ(monitor_.describe()[0].silent_since, 0);
}

TEST_F(Monitor, OneThatAloneRefusesTheProbeIsALastResort) {
  for (const int refusal : {401, 403}) {
    status_ = refusal;
    failing_[0] = "no";
    clock_.advance(1min);
    EXPECT_EQ(state(0), BackendState::kUnverified);
    EXPECT_FALSE(status(0).usable);
    network_.kill(1);
    clock_.advance(1s);
    EXPECT_TRUE(status(0).usable);
    network_.set_mode(1, Mode::kUp);
    failing_[0] = "";
    clock_.advance(2s);
  }
}

TEST_F(Monitor, ANewProcessIsNoticedHoweverBrieflyThePortWasClosed) {
  status_ = 403;
  failing_[0] = "no RBAC yet";
  network_.kill(0);
  network_.set_mode(0, Mode::kUp);
  for (int step = 0; step < 100; ++step) {
    clock_.settle();
    ASSERT_FALSE(status(0).usable);
    clock_.advance(100ms);
  }
  failing_[0] = "";
  clock_.advance(500ms);
  EXPECT_TRUE(status(0).usable);

  const TimePoint before = clock_.now();
  network_.kill(0);
  network_.set_mode(0, Mode::kUp);
  clock_.advance(500ms);
  EXPECT_TRUE(status(0).usable);
  EXPECT_GT(status(0).restarted_at, before);
}

TEST_F(Monitor, ADrainGivesWayToAnOutageThatItHasNotCaused) {
  monitor_.begin_drain({.address = "127.0.0.1:1", .is_forced = true});
  network_.kill(1);
  clock_.advance(1s);
  EXPECT_TRUE(status(0).usable && !status(0).evacuate);
  network_.set_mode(1, Mode::kUp);
  clock_.advance(1s);
  EXPECT_EQ(status(0).evacuate, MoveReason::kDrained);

  monitor_.end_drain("127.0.0.1:1");
  network_.kill(1);
  clock_.advance(1s);
  monitor_.begin_drain({.address = "127.0.0.1:1", .is_forced = true});
  EXPECT_FALSE(status(0).usable);
  EXPECT_NE(monitor_.not_ready_reason().find("undrain"), std::string::npos);
}

TEST_F(Monitor, DrainsThatNobodyForcedCauseNoOutageEvenTogether) {
  monitor_.begin_drain({.address = "127.0.0.1:1"});
  monitor_.begin_drain({.address = "127.0.0.1:2"});
  EXPECT_EQ(monitor_.not_ready_reason(), "");
  EXPECT_TRUE(monitor_.uses_drained());
}

TEST_F(Monitor, OnlyAnInheritedStateHasItsRealTime) {
  network_.set_mode(2, Mode::kRefusing);
  network_.set_mode(3, Mode::kRefusing);
  monitor_.inherit(
      {.backends = {{.address = "127.0.0.1:3", .state = BackendState::kDown, .since = 7}}});
  monitor_.set_backends({{"c", fake::Network::address_of(2)}, {"d", fake::Network::address_of(3)}});
  clock_.advance(3s);
  for (const BackendReport& backend : monitor_.describe()) {
    EXPECT_EQ(backend.since == 7, backend.name == "c");
    if (backend.state != BackendState::kDown) continue;
    EXPECT_EQ(backend.since_first_check, backend.name == "d");
  }
  ASSERT_EQ(monitor_.recent_changes().size(), 1U);
  EXPECT_EQ(monitor_.recent_changes()[0].from, BackendState::kUnknown);
}

TEST_F(Monitor, WhenAllGoSilentTogetherNoneIsCondemned) {
  const size_t before = publications_;
  for (const Mode mode : {Mode::kFrozen, Mode::kUp}) {
    network_.set_mode(0, mode);
    network_.set_mode(1, mode);
    clock_.advance(2500ms);
  }
  EXPECT_EQ(publications_, before);
}

TEST_F(Monitor, OurOwnStallIsNotHeldAgainstABackend) {
  const size_t before = publications_;
  network_.set_mode(0, Mode::kFrozen);  // so that a PING is unanswered when we stop
  clock_.advance(300ms);
  clock_.turn_after(20s);
  status(1).backend->note_heard(clock_.now());
  network_.set_mode(0, Mode::kUp);
  clock_.advance(2s);
  EXPECT_EQ(publications_, before);
}

TEST_F(Monitor, OneThatStaysUnreadyAloneLosesItsWatchesAfterTenSeconds) {
  failing_[0] = kEtcdFailed;
  clock_.advance(2100ms);
  EXPECT_FALSE(status(0).usable);
  clock_.advance(8s);
  EXPECT_EQ(status(0).evacuate, std::nullopt);
  clock_.advance(2s);
  EXPECT_EQ(status(0).evacuate, MoveReason::kUnready);
}

TEST_F(Monitor, WhenEveryCheckFailsItFailsOpenButNotOntoOneThatIsStarting) {
  failing_ = {kEtcdFailed, "[-]poststarthook/x failed\n"};
  clock_.advance(30s);
  EXPECT_TRUE(monitor_.is_failing_open());
  EXPECT_TRUE(status(0).usable);
  EXPECT_EQ(status(0).evacuate, std::nullopt);
  EXPECT_FALSE(status(1).usable);
}

TEST_F(Monitor, ARestartIsSeenAtOnceAndDated) {
  network_.kill(0);
  clock_.advance(300ms);
  EXPECT_EQ(state(0), BackendState::kDown);
  versions_[0] = "v1.35.0";
  network_.set_mode(0, Mode::kUp);
  const TimePoint back = clock_.now();
  clock_.advance(300ms);
  EXPECT_TRUE(status(0).usable);
  EXPECT_GE(status(0).restarted_at, back);
  EXPECT_EQ(status(0).returned_at, status(0).restarted_at);
  EXPECT_TRUE(published_.versions_differ);
}

TEST_F(Monitor, RemovedBackendsServeUntilTheirReplacementHasBeenChecked) {
  network_.set_mode(2, Mode::kFrozen);
  monitor_.set_backends({{"c", fake::Network::address_of(2)}});
  clock_.advance(1s);
  EXPECT_TRUE(status(0).usable);
  network_.set_mode(2, Mode::kUp);
  clock_.advance(100ms);
  ASSERT_EQ(published_.backends.size(), 1U);
  EXPECT_EQ(status(0).backend->label(), "127.0.0.1:3");
}

}  // namespace
}  // namespace kubefront::health
