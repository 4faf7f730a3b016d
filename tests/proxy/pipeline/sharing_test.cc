#include "tests/proxy/pipeline/sharing_rig.h"

namespace kubefront::pipeline {
namespace {

using watch::Fallback;
using SharedWatches = OnAnyWorkers<Sharing>;

INSTANTIATE_TEST_SUITE_P(Workers, SharedWatches, kWorkerCounts);

TEST_P(SharedWatches, EachClientIsAdmittedByItsOwnRequestAndThenOneStreamFeedsAll) {
  const Request& leader = open("a");
  const Request& follower = open("b");
  EXPECT_EQ(call().field("x-remote-user"), "b");
  const Request& refused = send(connect_as("c"), "GET", from(1));
  call().respond(403);
  const Request& unanswered = send(connect_as("d"), "GET", from(1));

  running().front()->write(changes(2, 3));
  clock_.settle();
  EXPECT_EQ(leader.body, changes(2, 3));
  EXPECT_EQ(follower.body, changes(2, 3));
  EXPECT_EQ(refused.body, "{}");
  EXPECT_EQ(unanswered.body, "");
  EXPECT_EQ(count(watch::kFollowers), 1U);
  EXPECT_EQ(count(watch::kSharedEvents), 2U);
  EXPECT_EQ(count(watch::kSharedBytes), changes(2, 3).size());
}

TEST_P(SharedWatches, OnlyWhatCannotDependOnTheAskerIsShared) {
  const auto both = [&](const std::string& target) { return is_shared(target, target); };
  EXPECT_TRUE(both(from(1) + "&labelSelector=a%3Db"));
  EXPECT_TRUE(both(from(1, 9, "/apis/discovery.k8s.io/v1/endpointslices")));
  EXPECT_TRUE(is_shared(from(1), from(1, 9) + "&allowWatchBookmarks=true&timeout=5s"));
  for (const char* path :
       {"/api/v1/secrets", "/api/v1/events", "/apis/events.k8s.io/v1/events",
        "/apis/metrics.k8s.io/v1/pods", "/apis/apps/v9/deployments", "/api/v1/%70ods"}) {
    EXPECT_FALSE(both(from(1, 9, path))) << path;
  }
  EXPECT_FALSE(both(kWatch));
  EXPECT_FALSE(both(from(1) + "&unknown=1"));
  EXPECT_FALSE(is_shared(from(1), from(1), kTable));
  EXPECT_FALSE(is_shared(from(1), from(1) + "&fieldSelector=a%3Db"));
  EXPECT_FALSE(is_shared(from(1), from(1, 600, "/api/v1/pods")));
  open("a");
  open("b", from(1), {{"accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}});
  EXPECT_EQ(running().size(), 2U);
}

TEST_P(SharedWatches, OneThatIsBehindCatchesUpFirstAndOneThatIsAheadKeepsItsStream) {
  open("a");
  fake::Stream& leader = call();
  open("follower");
  leader.write(changes(2, 5));
  const Request& ahead = open("b", from(7));
  const Request& behind = open("c", from(3));
  EXPECT_EQ(running().size(), 3U);
  call().write(changes(4, 5) + changes(6, 6).substr(0, 9));
  let_them_join();
  EXPECT_EQ(running().size(), 2U);
  leader.write(changes(6, 7));
  let_them_join();
  emit(changes(8, 8));
  EXPECT_EQ(behind.body, changes(4, 8));
  EXPECT_EQ(ahead.body, changes(8, 8));
}

TEST_P(SharedWatches, OnABusyResourceOneThatIsAlwaysALittleAheadJoins) {
  open("a");
  fake::Stream& leader = call();
  const Request& ahead = open("b", from(2));
  fake::Stream& own = call();
  int version = 2;
  for (; own.handler != nullptr && version < 10; ++version) {
    own.write(changes(version + 1, version + 1));
    leader.write(changes(version, version));
    pass(250ms);
  }
  emit(changes(version, 12));
  EXPECT_EQ(ahead.body, changes(3, 12));
}

TEST_P(SharedWatches, ALeaderWhoseCacheHasStalledMovesAndKeepsNobodyWaiting) {
  const Request& leader = open("a");
  const size_t stalled = call().backend;
  const Request& follower = open("b");
  joins_at_once_ = false;
  const Request& newcomer = open("c");
  ASSERT_NE(call().backend, stalled);
  call().write(changes(2, 2));
  EXPECT_EQ(newcomer.body, changes(2, 2));
  pass(4s);
  fake::Stream& moved = network_.calls.at(3);
  EXPECT_EQ(moved.field("x-remote-user"), "a");
  EXPECT_NE(moved.backend, stalled);
  moved.answer(200, kJson);
  moved.write(changes(2, 2));
  clock_.settle();
  EXPECT_EQ(leader.body + follower.body, changes(2, 2) + changes(2, 2));
  EXPECT_EQ(backends_.backends[stalled].backend->refusals.describe(),
            std::vector<std::string>{"reads of pods"});
}

TEST_P(SharedWatches, WhatAnEarlierStreamOrProcessHasShownAdmitsNobody) {
  open("a", from(200));
  fake::Stream& old = call();
  open("b", from(200));
  old.write(event("BOOKMARK", 517));
  for (size_t i = 0; i < 3; ++i) backends_.backends[i].run += i != old.backend ? 1 : 0;
  publish();
  open("c", from(207));
  ASSERT_NE(call().backend, old.backend);
  const auto is_on_its_own = [&](const std::string& user) {
    return std::ranges::any_of(running(),
                               [&](auto* each) { return each->field("x-remote-user") == user; });
  };
  EXPECT_TRUE(is_on_its_own("c"));

  old.fail();
  call().answer(200, kJson);
  open("d", from(207));
  pass(1s);
  EXPECT_TRUE(is_on_its_own("c") && is_on_its_own("d"));
}

TEST_P(SharedWatches, AFollowerThatAsksForBookmarksGetsTheOneBeforeItsTimeout) {
  open("a");
  const Request& informer = open("b", from(1, 60) + "&allowWatchBookmarks=true");
  pass(55s);
  EXPECT_EQ(calls(), 2U);
  pass(1s);
  ASSERT_TRUE(call().target().ends_with("timeoutSeconds=4"));
  call().answer(200, kJson);
  pass(2s);
  call().write(event("BOOKMARK", 9));
  call().finish();
  EXPECT_EQ(informer.body, event("BOOKMARK", 9));
  EXPECT_TRUE(informer.ended);
}

TEST_P(SharedWatches, AWatchListJoinsAfterItsOwnInitialEvents) {
  const std::string end =
      R"({"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9","annotations":)"
      R"({"k8s.io/initial-events-end":"true"}}}})"
      "\n";
  const Request& plain = open("a", from(9));
  const Request& list = open("b", kPods +
                                      "?watch=1&sendInitialEvents=true&timeoutSeconds=60"
                                      "&allowWatchBookmarks=true");
  call().write(event("ADDED", 9) + event("ADDED", 4));
  EXPECT_EQ(running().size(), 2U);
  call().write(end);
  let_them_join();
  emit(changes(10, 10) + event("BOOKMARK", 11));
  EXPECT_EQ(list.body,
            event("ADDED", 9) + event("ADDED", 4) + end + changes(10, 10) + event("BOOKMARK", 11));
  EXPECT_EQ(plain.body, changes(10, 10));
}

TEST_P(SharedWatches, EachKeepsItsOwnTimeoutAndTheNextLeaderUsesItsOwnCredential) {
  const Request& leader = open("a", from(1, 20));
  const Request& brief = open("b", from(1, 10));
  const Request& last = open("c", from(1, 300));
  pass(8900ms);
  EXPECT_TRUE(brief.is_open());
  pass(10600ms);
  EXPECT_TRUE(brief.ended);
  emit(changes(2, 2));
  upstream().finish();
  EXPECT_TRUE(leader.ended);
  EXPECT_EQ(upstream().field("x-remote-user"), "c");
  EXPECT_EQ(upstream().target(),
            kPods + "?watch=1&resourceVersion=2&allowWatchBookmarks=true&timeoutSeconds=280");
  upstream().answer(200, kJson);
  emit(changes(3, 3));
  EXPECT_EQ(last.body, changes(2, 3));
}

TEST_P(SharedWatches, ItChangesHandsWhenTheLeaderIsBlockedOrHasLostItsRights) {
  const Request& blocked = open("a");
  const Request& revoked = open("b");
  const Request& last = open("c");
  set_rules("- {match: {user: a}, block: true}");
  EXPECT_TRUE(blocked.ended);
  EXPECT_EQ(upstream().field("x-remote-user"), "b");
  upstream().answer(403);
  upstream().answer(200, kJson);
  emit(changes(2, 2));
  pass(2s);
  EXPECT_TRUE(revoked.ended);
  EXPECT_EQ(revoked.body + blocked.body, "");
  EXPECT_EQ(last.body, changes(2, 2));
}

TEST_P(SharedWatches, ALeaderWhoseTokenHasExpiredFeedsOnlyItself) {
  send_token("e30.eyJleHAiOjF9.c2ln", from(1));
  call().answer(200, kJson);
  fake::Stream& expired = call();
  const Request& follower = open("b");
  pass(250ms);
  EXPECT_EQ(call().field("x-remote-user"), "b");
  expired.write(changes(2, 2));
  clock_.settle();
  EXPECT_EQ(follower.body, "");
}

TEST_P(SharedWatches, OneWatchMovesWhenTheBackendDies) {
  open_many(300);
  emit(changes(2, 2));
  network_.kill(upstream().backend);
  upstream().answer(200, kJson);
  emit(changes(3, 3));
  EXPECT_EQ(calls(), 301U);
  for (const Request& watch : requests_) EXPECT_EQ(watch.body, changes(2, 3));
}

TEST_P(SharedWatches, AFollowerIsAdmittedAgainWhenTheApiserverThatAdmittedItHasGone) {
  open("a");
  fake::Stream& leader = call();
  const Request& revoked = open("b");
  const size_t admitted_by = call().backend;
  ASSERT_NE(admitted_by, leader.backend);
  pass(1min);
  EXPECT_EQ(calls(), 2U);

  ++backends_.backends[admitted_by].run;
  publish();
  pass(2500ms);
  EXPECT_EQ(call().field("x-remote-user"), "b");
  call().answer(403);
  leader.write(changes(2, 2));
  pass(250ms);
  call().answer(403);  // to its own watch
  pass(250ms);
  EXPECT_TRUE(revoked.ended);
  EXPECT_EQ(revoked.body, "");
  EXPECT_EQ(count(watch::kFallbacks, Fallback::kNotReadmitted), 1U);
}

TEST_P(SharedWatches, AfterAChangeOfUpstreamFollowersAreAdmittedAtAPaceAndMissNothing) {
  open_many(301);
  upstream().fail();
  upstream().answer(200, kJson);
  fake::Stream& leader = upstream();
  int version = 1;
  for (int step = 0; step < 40; ++step) {
    pass(250ms);
    leader.write(changes(version + 1, version + 1));
    ++version;
    const std::vector<fake::Stream*> streams = running();
    EXPECT_LE(streams.size(), 32U);
    for (fake::Stream* stream : streams) {
      if (stream != &leader) stream->answer(200, kJson);
    }
  }
  EXPECT_EQ(count(watch::kReadmissions), 300U);
  EXPECT_EQ(calls(), 602U);
  for (const Request& watch : requests_) EXPECT_EQ(watch.body, changes(2, version));
}

TEST_P(SharedWatches, AHandoverAdmitsNobodyAgainButTheHourDoes) {
  constexpr int kYear = 365 * 86400;
  Request& gone = open("a", from(1, kYear));
  open("b", from(1, kYear));
  const Request& follower = open("c", from(1, kYear));
  leave(gone);
  upstream().answer(200, kJson);
  for (int minute = 0; minute < 49; ++minute) clock_.turn_after(1min), pass(250ms);
  EXPECT_EQ(calls(), 4U);
  clock_.turn_after(1min);
  pass(250ms);
  EXPECT_EQ(call().field("x-remote-user"), "c");

  // No answer is no admission.
  pass(20s);
  EXPECT_TRUE(follower.ended);
}

TEST_P(SharedWatches, ADroppedCaEndsItsClientsWatchesAndNoOthers) {
  send_token("token", from(1));
  call().answer(200, kJson);
  const Request& token = requests_.back();
  const Request& follower = open("a");
  const Request& alone = open("b", from(1, 600, "/api/v1/secrets"));
  trust(ca_.get());
  EXPECT_TRUE(follower.is_open() && alone.is_open());
  trust(other_ca_.get());
  EXPECT_TRUE(follower.ended && alone.ended && token.is_open());
}

TEST_P(SharedWatches, ASlowFollowerOrLeaderGoesOnAloneAndHoldsUpNobody) {
  Request& leader = open("a");
  fake::Stream& first = call();
  Request& slow = open("b");
  const Request& quick = open("c");
  slow.unread = size_t{1} << 20;
  emit(changes(2, 2));
  EXPECT_EQ(slow.body, "");
  EXPECT_TRUE(asks_from(1));
  EXPECT_EQ(count(watch::kFallbacks, Fallback::kSlow), 1U);

  leader.unread = slow.unread;
  first.write(changes(3, 3));
  EXPECT_TRUE(asks_from(3));
  EXPECT_EQ(call().field("x-remote-user"), "c");
  EXPECT_EQ(quick.body, changes(2, 3));
  EXPECT_EQ(first.granted, changes(2, 2).size());
}

TEST_P(SharedWatches, ALeaderThatTheApiserverHoldsUpIsReplaced) {
  Request& gone = open("a");
  open("b");
  open("c");
  leave(gone);
  EXPECT_EQ(call().field("x-remote-user"), "b");
  pass(2500ms);
  EXPECT_EQ(call().field("x-remote-user"), "c");
}

TEST_P(SharedWatches, AnErrorOrAnOversizedEventIsNeverPassedOn) {
  config_.limits.watch_event_bytes = 200;
  for (const std::string& bytes : {kTooOld, std::string(300, 'x'), std::string("?\n")}) {
    Request& leader = open("a");
    Request& follower = open("b");
    emit(changes(2, 2));
    emit(bytes);
    EXPECT_EQ(follower.body, changes(2, 2));
    EXPECT_TRUE(asks_from(2));
    leave(leader);
    leave(follower);
    pass(250ms);
  }
  EXPECT_EQ(count(watch::kFallbacks, Fallback::kUnshareable), 3U);
}

TEST_P(SharedWatches, WithNoBackendEveryFollowerEndsCleanly) {
  open_many(20);
  for (size_t i = 0; i < 3; ++i) evacuate(i, MoveReason::kConnectionLost);
  pass(9s);
  EXPECT_TRUE(requests_.back().is_open());
  pass(2s);
  EXPECT_TRUE(requests_.back().ended);
}

TEST_P(SharedWatches, AtOurShutdownFollowersGetEventsUntilTheirTurnToEnd) {
  shared_.routing.pace.set_rate(2);
  open_many(10);
  for (Pipeline& worker : workers_) worker.cluster().begin_shutdown();
  pass(2s);
  emit(changes(2, 2));
  EXPECT_TRUE(std::ranges::any_of(requests_, &Request::ended));
  EXPECT_GE(std::ranges::count(requests_, changes(2, 2), &Request::body), 3);
  pass(6s);
  EXPECT_TRUE(std::ranges::all_of(requests_, &Request::ended));
  EXPECT_EQ(calls(), 10U);
}

TEST_P(SharedWatches, TheKeyTurnsItOffForOpenWatchesToo) {
  open("a");
  open("b");
  config_.share_watches = false;
  pass(500ms);
  open("c");
  EXPECT_EQ(running().size(), 3U);
}

TEST_P(SharedWatches, AConnectionThatMustStayOnOneApiserverFollowsOnlyThere) {
  config_.balance = config::Balance::kConnection;
  open("a");
  open("b");
  open("c");
  ASSERT_EQ(running().size(), 3U);
  open("d");
  EXPECT_EQ(running().size(), 3U);
}

}  // namespace
}  // namespace kubefront::pipeline
