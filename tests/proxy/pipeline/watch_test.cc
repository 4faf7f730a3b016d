#include <random>

#include "tests/proxy/pipeline/watch_rig.h"

namespace kubefront::pipeline {
namespace {

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

class Watch : public Rig {
 protected:
  Request& open(const std::string& target = kWatch, const Fields& fields = {}) {
    Request& watch = get(target, fields);
    call().answer(200, kJson);
    return watch;
  }

  // The response is whole, and not so early that an informer would list again.
  void expect_clean_end(const Request& watch) {
    pass(1400ms);
    EXPECT_TRUE(watch.is_open());
    pass(200ms);
    EXPECT_TRUE(watch.ended);
    EXPECT_FALSE(watch.was_reset);
    EXPECT_EQ(count(watch::kWatchesEnded), 1U);
  }
};

TEST_F(Watch, ContinuesElsewhereFromItsLastWholeEventWithTheTimeThatIsLeft) {
  const Request& watch = open(kWatch + "&timeoutSeconds=100", {{"accept-encoding", "gzip"}});
  const size_t first = call().backend;
  EXPECT_EQ(call().field("accept-encoding"), "");
  call().write(event("ADDED", 2) + event("MODIFIED", 3).substr(0, 20));
  pass(10s);
  call().fail();
  EXPECT_NE(call().backend, first);
  EXPECT_EQ(call().target(),
            kPods + "?watch=1&resourceVersion=2&allowWatchBookmarks=true&timeoutSeconds=90");
  call().answer(200, kJson);
  call().write(event("MODIFIED", 3));
  call().finish();
  EXPECT_EQ(watch.body, event("ADDED", 2) + event("MODIFIED", 3));
  EXPECT_TRUE(watch.ended);
  EXPECT_EQ(count(watch::kResumptions, MoveReason::kConnectionLost), 1U);
}

TEST_F(Watch, FollowsBookmarksAndShowsThemOnlyToAClientThatAsked) {
  const Request& informer = open(kWatch + "&allowWatchBookmarks=true");
  call().write(event("BOOKMARK", 7));
  EXPECT_EQ(informer.body, event("BOOKMARK", 7));

  const Request& plain = open();
  call().write(event("BOOKMARK", 7));
  call().fail();
  EXPECT_EQ(plain.body, "");
  EXPECT_TRUE(has(call().target(), "resourceVersion=7"));
}

TEST_F(Watch, AsksAgainWhenAHiddenBookmarkTookATablesColumns) {
  open(kWatch, kTable);
  const size_t first = call().backend;
  call().write(event("BOOKMARK", 7));
  ASSERT_EQ(calls(), 2U);
  EXPECT_EQ(call().backend, first);
  call().answer(200, kJson);
  call().write(event("ADDED", 8) + event("BOOKMARK", 9));
  EXPECT_EQ(calls(), 2U);
}

TEST_F(Watch, AsksForTheEndOfATablesOpeningEventsUnlessThatCostsTheTable) {
  const std::string target = kPods + "?watch=1&resourceVersion=0";
  const Fields as_kubectl{
      {"accept", "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"}};
  const std::string row =
      R"({"type":"ADDED","object":{"kind":"Table","apiVersion":"meta.k8s.io/v1"}})"
      "\n";
  const Request& resumed = open(target, as_kubectl);
  call().write(row + event("BOOKMARK", 7));
  call().fail();
  EXPECT_EQ(resumed.body, row);
  EXPECT_TRUE(has(call().target(), "resourceVersion=7"));

  const Request& asked_again = open(target, as_kubectl);
  call().write(event("ADDED", 3));
  EXPECT_EQ(call().target(), target);
  call().answer(200, kJson);
  call().write(event("ADDED", 3));
  EXPECT_EQ(asked_again.body, event("ADDED", 3));
}

TEST_F(Watch, ATableOutlivesItsTokenWithoutTheColumns) {
  const Request& watch = open(kWatch, kTable);
  fake::Stream& working = call();
  working.write(event("BOOKMARK", 7));
  for (int backend = 0; backend < 3; ++backend) call().answer(401);
  working.write(event("ADDED", 8));
  EXPECT_EQ(watch.body, event("ADDED", 8));
}

TEST_F(Watch, PassesOnTooOldOnlyWhenEveryBackendHasSaidIt) {
  const Request& watch = open();
  for (int i = 0; i < 2; ++i) {
    call().write(kTooOld);
    EXPECT_EQ(watch.body, "");
    call().answer(200, kJson);
  }
  call().write(kTooOld);
  EXPECT_EQ(watch.body, kTooOld);
  EXPECT_TRUE(watch.ended);
}

TEST_F(Watch, EndsCleanlyWhileItsOpeningEventsGiveNoPosition) {
  const Request& watch = open(kPods + "?watch=1");
  call().write(event("ADDED", 9) + event("ADDED", 4));
  call().fail();
  expect_clean_end(watch);
  EXPECT_EQ(calls(), 1U);
}

TEST_F(Watch, EndsCleanlyWhenTheNextBackendAnswersInAnotherWay) {
  const Request& watch = open();
  call().fail();
  call().answer(403, kJson);
  expect_clean_end(watch);
}

TEST_F(Watch, EndsCleanlyWhenItsCertificateIsNoLongerTrusted) {
  const Request& watch = open();
  trust(other_ca_.get());
  EXPECT_TRUE(watch.ended && call().was_reset);
  EXPECT_EQ(calls(), 1U);
}

TEST_F(Watch, EndsCleanlyWhenThisProcessStops) {
  const Request& watch = open();
  pipeline_.cluster().begin_shutdown();
  expect_clean_end(watch);
  EXPECT_EQ(calls(), 1U);
}

TEST_F(Watch, WaitsTenSecondsForABackendAndNoLonger) {
  const Request& watch = open();
  for (size_t i = 0; i < 3; ++i) evacuate(i, MoveReason::kConnectionLost);
  pass(9s);
  restore(1);
  pass(300ms);
  call().answer(200, kJson);
  call().write(event("ADDED", 2));

  evacuate(1, MoveReason::kConnectionLost);
  pass(9900ms);
  EXPECT_TRUE(watch.is_open());
  pass(500ms);
  EXPECT_TRUE(watch.ended);
}

TEST_F(Watch, AnEndCountsAsALossOnlyIfTheBackendIsStopping) {
  const Request& watch = open();
  call().goaway = true;
  call().finish();
  call().answer(200, kJson);
  EXPECT_EQ(count(watch::kResumptions, MoveReason::kStopping), 1U);
  call().finish();
  EXPECT_TRUE(watch.ended);
}

TEST_F(Watch, OneThatCouldNotResumeStaysOnAFrozenBackend) {
  const Request& watch = open(kPods + "?watch=1");
  call().write(event("ADDED", 9));
  evacuate(call().backend, MoveReason::kFrozen);
  pass(5s);
  EXPECT_TRUE(watch.is_open());
  EXPECT_FALSE(call().was_reset);
}

TEST_F(Watch, AQuietOneSurvivesALossWhileItWaitsToMoveForTheSecondTime) {
  const Request& watch = open();
  call().fail();
  call().answer(200, kJson);
  pass(60s);
  fake::Stream& quiet = call();
  evacuate(quiet.backend, MoveReason::kDrained);
  quiet.fail();
  pass(2s);
  EXPECT_TRUE(watch.is_open());
  EXPECT_EQ(calls(), 3U);
}

TEST_F(Watch, MovesArePaced) {
  shared_.routing.pace.set_rate(10);
  config_.balance = config::Balance::kConnection;
  for (int i = 0; i < 30; ++i) open();
  evacuate(call().backend, MoveReason::kDrained);
  pass(1s);
  EXPECT_NEAR(calls(), 40, 1);
}

class QuietWatch : public Watch {
 protected:
  void restart_all_but(size_t home) {
    pass(10s);
    for (size_t i = 0; i < 3; ++i) {
      if (i != home) backends_.backends[i].restarted_at = clock_.now();
    }
    publish();
    pass(750ms);
  }
  bool is_catching_up() { return has(call().target(), "sendInitialEvents=true"); }
};

TEST_F(QuietWatch, KeepsItsStreamWhateverARefreshIsAnswered) {
  const Request& watch = open();
  fake::Stream& working = call();
  restart_all_but(working.backend);
  for (const int status : {401, 403, 429, 500}) {
    if (is_catching_up()) call().answer(status, kJson);
    ASSERT_TRUE(has(call().target(), "timeoutSeconds=3"));
    call().answer(status, kJson);
    pass(2500ms);
  }
  working.write(event("MODIFIED", 7));
  EXPECT_EQ(watch.body, event("MODIFIED", 7));
  EXPECT_TRUE(watch.is_open());
}

TEST_F(QuietWatch, OneCatchUpServesAllWatchesOfAResource) {
  config_.balance = config::Balance::kConnection;
  for (const std::string& path : {kPods, kPods, std::string("/api/v1/nodes")})
    open(path + "?watch=1&resourceVersion=1");
  restart_all_but(call().backend);
  ASSERT_EQ(calls(), 6U);
  EXPECT_EQ(std::ranges::count_if(
                network_.calls,
                [](const fake::Stream& each) { return has(each.target(), "sendInitialEvents"); }),
            2);
}

TEST_F(QuietWatch, FetchesABookmarkUntilItsPositionIsOneThatRestartedBackendsHave) {
  const Request& watch = open();
  fake::Stream& working = call();
  restart_all_but(working.backend);
  int refreshes = 0;
  for (; call().handler != nullptr && refreshes < 10; ++refreshes) {
    if (is_catching_up()) call().answer(200, kJson);
    EXPECT_EQ(call().backend, working.backend);
    call().answer(200, kJson);
    pass(3s);
    refreshes == 0 ? call().write(event("BOOKMARK", 9)) : call().finish();
    pass(250ms);
  }
  EXPECT_EQ(refreshes, 3);  // the third began more than a bookmark's age after the restart
  working.fail();
  EXPECT_TRUE(has(call().target(), "resourceVersion=9"));
  EXPECT_EQ(watch.body, "");
}

TEST_F(QuietWatch, GetsTheApiserversErrorIfTheStoreHasGoneBack) {
  const std::string too_large = "{\"type\":\"ERROR\",\"object\":{\"code\":504}}\n";
  const Request& watch = open(kPods + "?watch=1&resourceVersion=517");
  fake::Stream& old = call();
  pass(1s);
  for (upstream::BackendStatus& backend : backends_.backends) backend.restarted_at = clock_.now();
  publish();
  old.fail();
  for (int backend = 0; backend < 3; ++backend) {
    call().answer(200, kJson);
    pass(backend == 0 ? 3250ms : 250ms);
    while (!has(call().target(), "resourceVersion=517&sendInitialEvents")) {
      ASSERT_LT(calls(), 20U);
      call().answer(429);  // a refresh
    }
    EXPECT_EQ(watch.body, "");
    call().answer(200, kJson);
    call().write(too_large);
  }
  EXPECT_EQ(watch.body, too_large);
  EXPECT_TRUE(watch.ended);
}

TEST_F(Watch, AStreamThatWorksIsKeptUntilAnotherIsAccepted) {
  const Request& watch = open();
  fake::Stream& working = call();
  int version = 1;
  std::string expected;
  const auto change = [&] {
    const std::string next = event("MODIFIED", ++version);
    expected += next;
    return next;
  };
  for (const int status : {401, 403, 410, 429, 200}) {
    const std::string next = change();
    working.write(next.substr(0, 9));
    evacuate(working.backend, MoveReason::kFrozen);
    pass(4250ms);
    working.write(next.substr(9));
    for (int tries = 0; call().handler != nullptr && tries < 2; ++tries) {
      fake::Stream& other = call();
      other.answer(status, kJson);
      if (status == 200) other.write(kTooOld);
    }
    restore(working.backend);
    EXPECT_EQ(watch.body, expected) << status;
    ASSERT_NE(working.handler, nullptr);
  }
}

TEST_F(Watch, ADrainEndsOneThatNoOtherBackendTakesButNotAtOnce) {
  const Request& watch = open();
  network_.serve = [](fake::Stream& call) { call.answer(403); };
  evacuate(call().backend, MoveReason::kDrained);
  pass(5s);
  EXPECT_TRUE(watch.is_open());
  pass(5s);
  EXPECT_TRUE(watch.ended);
}

TEST_F(Watch, TriesTheOthersIfOneDoesNotKnowItsCredential) {
  const Request& watch = open();
  call().fail();
  call().answer(401);
  call().answer(200, kJson);
  call().write(event("ADDED", 2));
  EXPECT_EQ(watch.body, event("ADDED", 2));
}

TEST_F(Watch, ClientsAreLeftToBackOffInALongOutage) {
  for (size_t i = 0; i < 3; ++i) evacuate(i, MoveReason::kConnectionLost);
  pass(9s);
  EXPECT_EQ(get(kWatch).field("retry-after") + get().field("retry-after"), "11");
  pass(1s);
  EXPECT_EQ(get(kWatch).field("retry-after") + get().field("retry-after"), "");
  EXPECT_EQ(get(kWatch).status(), 429);
}

TEST_F(Watch, AnOversizedEventPassesUnreadUpToEightTimesTheLimit) {
  config_.limits.watch_event_bytes = 100;
  const Request& watch = open();
  call().write(std::string(800, 'x'));
  EXPECT_EQ(watch.body.size(), 800U);
  call().write("x");
  EXPECT_TRUE(watch.was_reset);
  EXPECT_EQ(count(kRefusals, config::Limit::kWatchEventBytes), 1U);
}

// Whatever happens to the backends, the client sees each event once and in order.
TEST_F(Watch, EqualsAnUninterruptedOneUnderRandomFaults) {
  const Request& watch = open();
  std::minstd_rand random(1);
  std::string expected;
  int version = 1;
  for (int step = 0; step < 2000; ++step) {
    const size_t asked = calls();
    const std::string next = event("MODIFIED", version + 1);
    call().write(next);
    expected += next;
    ++version;
    const size_t backend = call().backend;
    switch (random() % 4) {
      case 0: call().write(next.substr(0, random() % next.size())); [[fallthrough]];
      case 1: call().fail(); break;
      case 2:
        evacuate(backend, random() % 2 == 0 ? MoveReason::kFrozen : MoveReason::kDrained);
        break;
      default: continue;
    }
    clock_.advance(10ms);
    restore(backend);
    if (random() % 3 == 0) call().answer(429);
    ASSERT_GT(calls(), asked);
    ASSERT_TRUE(has(call().target(), fmt::format("resourceVersion={}&", version)));
    call().answer(200, kJson);
  }
  EXPECT_EQ(watch.body, expected);
  EXPECT_TRUE(watch.is_open());
}

}  // namespace
}  // namespace kubefront::pipeline
