#include "tests/proxy/pipeline/rig.h"

namespace kubefront::pipeline {
namespace {

using config::Limit;
using http::Failure;
using Mode = fake::Network::Mode;

using Exchange = Rig;
using Pool = Rig;

const std::string kShuttingDown = R"({"kind":"Status","message":"apiserver is shutting down"})";

TEST_F(Exchange, AReadTriesEachBackendOnce) {
  const Request& read = get();
  std::set<size_t> tried;
  while (read.is_open()) {
    ASSERT_TRUE(tried.insert(call().backend).second);
    call().fail();
  }
  EXPECT_EQ(tried.size(), 3U);
  EXPECT_EQ(read.status(), 503);
  EXPECT_EQ(count(kRetries, RetryReason::kConnectionLost), 2U);
}

TEST_F(Exchange, AWriteOfUnknownFateIsNeitherRepeatedNorInvitedAgain) {
  for (const Failure failure : {Failure::kLost, Failure::kMalformed}) {
    const size_t before = calls();
    const Request& write = post();
    call().fail(failure);
    EXPECT_EQ(write.status(), 502);
    EXPECT_EQ(write.field("retry-after"), "");
    EXPECT_EQ(calls(), before + 1);
  }
}

TEST_F(Exchange, AWriteIsRepeatedWholeOnProofThatItDidNotRun) {
  const Request& write = post("body");
  call().fail(Failure::kRefused);
  call().respond(503, kShuttingDown, {{"retry-after", "1"}});
  ASSERT_EQ(calls(), 3U);
  EXPECT_EQ(call().body, "body");
  EXPECT_TRUE(call().ended);
  call().respond(201, "made");
  EXPECT_EQ(write.status(), 201);
  EXPECT_EQ(write.body, "made");
}

TEST_F(Exchange, APodThatQuotesTheShutdownReplyIsBelievedByNobody) {
  const Request& write = post("body", kPods + "/a/proxy/x");
  call().respond(503, kShuttingDown, {{"retry-after", "1"}});
  EXPECT_EQ(write.body, kShuttingDown);
  EXPECT_EQ(calls(), 1U);
}

TEST_F(Exchange, ABodyPastTheReplayLimitForfeitsOnlyTheRetry) {
  config_.limits.replay_body_bytes = 3;
  const Request& write = post("body");
  EXPECT_EQ(call().body, "body");
  call().fail(Failure::kRefused);
  EXPECT_EQ(write.status(), 503);
  EXPECT_EQ(count(kRefusals, Limit::kReplayBodyBytes), 1U);
}

TEST_F(Exchange, AGoawayIsNoMarkAgainstTheOnlyBackendButIsNotForgivenForever) {
  evacuate(1, MoveReason::kUnready);
  evacuate(2, MoveReason::kUnready);
  const Request& write = post();
  while (write.is_open()) {
    call().goaway = true;
    call().fail(Failure::kRefused);
  }
  EXPECT_EQ(calls(), 4U);
  EXPECT_EQ(write.status(), 503);
}

TEST_F(Exchange, AnEmptyBudgetStopsOnlyTheRetriesThatABackendMayHaveSeen) {
  config_.limits.retries_per_second = 0;
  const Request& read = get();
  call().fail(Failure::kNotSent);
  EXPECT_TRUE(read.is_open());
  call().fail();
  EXPECT_EQ(read.status(), 503);
  EXPECT_EQ(count(kRefusals, Limit::kRetriesPerSecond), 1U);
}

TEST_F(Exchange, ASmallResponseIsHeldSoThatItsLossCostsNothing) {
  const Request& read = get();
  call().answer(200);
  call().write("half");
  call().fail();
  call().respond(200, "whole");
  EXPECT_EQ(read.body, "whole");
  EXPECT_TRUE(read.ended);
}

TEST_F(Exchange, ALargeOrSlowResponseIsLetGoAndThenCanOnlyBeBrokenOff) {
  const Request& large = get();
  call().answer(200);
  call().write(std::string(65535, 'x'));
  EXPECT_EQ(large.status(), 0);
  call().write("x");
  EXPECT_EQ(large.body.size(), 65536U);
  call().fail();
  EXPECT_TRUE(large.was_reset);

  const Request& slow = get();
  call().answer(200);
  pass(1900ms);
  EXPECT_EQ(slow.status(), 0);
  pass(1200ms);
  EXPECT_EQ(slow.status(), 200);
}

TEST_F(Exchange, ABackendMaySendOnlyAsMuchAsTheClientHasRead) {
  Request& log = get(kPods + "/a/log");
  call().answer(200);
  log.unread = 10;
  call().write("0123456789");
  EXPECT_EQ(call().granted, 0U);
  log.unread = 3;
  log.owned->on_drained();
  EXPECT_EQ(call().granted, 7U);
}

TEST_F(Exchange, SilenceHasADeadlineOnEitherSideUnlessTheRequestIsLongRunning) {
  const Request& stalled = send(alice_, "POST", kPods, {}, false);
  const Request& unanswered = get();
  const Request& log = get(kPods + "/a/log");
  pass(59s);
  EXPECT_TRUE(stalled.is_open());
  pass(2s);
  EXPECT_EQ(stalled.status(), 408);
  pass(13s);
  EXPECT_TRUE(unanswered.is_open());
  pass(2s);
  EXPECT_EQ(unanswered.status(), 504);
  EXPECT_EQ(unanswered.field("retry-after"), "");
  EXPECT_TRUE(log.is_open());
}

TEST_F(Exchange, AnUploadThatKeepsComingOutlivesTheBodyTimeout) {
  const Request& upload = send(alice_, "POST", kPods, {}, false);
  for (int i = 0; i < 3; ++i) {
    pass(50s);
    ASSERT_TRUE(upload.is_open());
    upload.owned->on_data("x");
    call().handler->on_drained();
  }
  EXPECT_EQ(upload.granted, 3U);
}

TEST_F(Exchange, AClientThatLeavesCancelsItsAttempt) {
  leave(get());
  EXPECT_TRUE(call().was_reset);
}

TEST_F(Exchange, AReadLeavesAFrozenBackendWhileAWriteWaitsUntilItIsDead) {
  config_.balance = config::Balance::kConnection;
  const Request& write = post();
  const Request& read = get();
  const size_t frozen = call().backend;
  evacuate(frozen, MoveReason::kFrozen);
  ASSERT_EQ(calls(), 3U);
  EXPECT_NE(call().backend, frozen);
  call().respond(200);
  EXPECT_EQ(read.status(), 200);
  EXPECT_TRUE(write.is_open());

  evacuate(frozen, MoveReason::kConnectionLost);
  EXPECT_EQ(write.status(), 502);
  EXPECT_EQ(calls(), 3U);
}

TEST_F(Exchange, AWriteThatIsStuckInAHandshakeMoves) {
  network_.set_mode(0, Mode::kFrozen);
  post("body");
  ASSERT_EQ(calls(), 0U);
  evacuate(0, MoveReason::kFrozen);
  ASSERT_EQ(calls(), 1U);
  EXPECT_EQ(call().body, "body");
}

TEST_F(Pool, ADialThatFailsOrTimesOutSendsItsRequestsElsewhere) {
  network_.set_mode(0, Mode::kRefusing);
  network_.set_mode(1, Mode::kFrozen);
  network_.set_mode(2, Mode::kFrozen);
  const Request& write = post();
  pass(5900ms);
  EXPECT_TRUE(write.is_open());
  pass(200ms);
  EXPECT_EQ(write.status(), 503);
  EXPECT_EQ(count(kRetries, RetryReason::kNotSent), 2U);
}

TEST_F(Pool, FillsAConnectionBeforeItOpensAnotherAndKeepsWatchesApart) {
  config_.queue_lists = false;
  config_.balance = config::Balance::kConnection;
  for (int i = 0; i < 100; ++i) get();
  EXPECT_EQ(network_.dials, 1U);
  get();
  EXPECT_EQ(network_.dials, 2U);
  get(kPods + "?watch=1");
  EXPECT_EQ(network_.dials, 3U);
  EXPECT_EQ(calls(), 102U);
}

TEST_F(Pool, ClosesAnIdleConnectionWellBeforeTheApiserverWould) {
  get();
  call().respond(200);
  pass(44s);
  EXPECT_EQ(network_.open_connections(), 1U);
  pass(2s);
  EXPECT_EQ(network_.open_connections(), 0U);
}

TEST_F(Pool, ClosesABusyConnectionOnlyWhenItAnswersNoPing) {
  const Request& log = get(kPods + "/a/log");
  call().answer(200);
  pass(100s);
  network_.set_mode(call().backend, Mode::kFrozen);
  pass(30s);
  EXPECT_TRUE(log.is_open());
  pass(31s);
  EXPECT_TRUE(log.was_reset);
}

TEST_F(Pool, NewCredentialsGetNewConnectionsWhileOldRequestsFinish) {
  config_.balance = config::Balance::kConnection;
  const Request& before = get();
  trust(ca_.get());
  get();
  EXPECT_EQ(network_.dials, 2U);
  network_.calls.front().respond(200);
  EXPECT_EQ(before.status(), 200);
}

}  // namespace
}  // namespace kubefront::pipeline
