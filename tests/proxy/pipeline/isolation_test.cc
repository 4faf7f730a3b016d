// One client's use of what all clients share.
#include "tests/proxy/pipeline/policy_rig.h"
#include "tests/proxy/pipeline/watch_rig.h"

namespace kubefront::pipeline {
namespace {

using config::Limit;

class Isolation : public OnAnyWorkers<PolicyRig> {
 protected:
  Isolation() { config_.review_tokens = false; }

  Request& begin_upload(Connection& connection, const Fields& fields = {}) {
    return send(connection, "POST", kPods, fields, false);
  }
  // How many of 30 reads each backend gets.
  std::array<int, 3> spread(Connection& connection) {
    std::array<int, 3> counts{};
    for (int i = 0; i < 30; ++i) {
      send(connection, "GET", kPods);
      ++counts.at(call().backend);
      call().respond(200);
    }
    return counts;
  }
  void be_throttled_by_the_first_backend(Connection& connection, int requests) {
    for (int i = 0; i < requests; ++i) {
      send(connection, "GET", kPods);
      call().respond(call().backend == 0 ? 429 : 200);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Workers, Isolation, kWorkerCounts);

TEST_P(Isolation, WhatTheApiserverWouldResetIsAnswered400) {
  for (const char* target : {"/a%zz", "/a%", "/a%1", "/a%1?b"})
    EXPECT_EQ(get(target).status(), 400) << target;
  EXPECT_EQ(calls(), 0U);
  get("/a%20?b=%zz");
  EXPECT_EQ(calls(), 1U);
}

TEST_P(Isolation, WhatCouldEndASharedConnectionGetsOneToItself) {
  const std::string large(16000, 'A');
  const auto is_shared = [&](std::string_view method, const std::string& target,
                             const Fields& fields) {
    send(alice_, method, target, fields);
    EXPECT_EQ(call().field("x-remote-user"), "alice");
    return call().multiplexed;
  };
  EXPECT_TRUE(is_shared("GET", kPods, {{"audit-id", large.substr(2000)}}));
  EXPECT_FALSE(is_shared("GET", kPods, {{"audit-id", large}}));
  EXPECT_FALSE(is_shared("GET", "/" + large, {}));
  EXPECT_FALSE(is_shared(large, kPods, {}));
  EXPECT_FALSE(is_shared("GET", kPods + "/a/proxy/metrics", {}));
}

TEST_P(Isolation, AnAnswerToOptionsProvesNoToken) {
  Connection& forger = connect();
  send(forger, "OPTIONS", "*", {{"authorization", "Bearer made-up"}});
  call().respond(200);
  send(forger, "GET", kPods, {{"authorization", "Bearer made-up"}});
  EXPECT_FALSE(call().multiplexed);
}

TEST_P(Isolation, OneClientGetsHalfOfTheRetryBudget) {
  config_.limits.retries_per_second = 10;
  for (int i = 0; i < 100; ++i) {
    for (const Request& read = get(); read.is_open();) call().fail();
  }
  EXPECT_GT(count(kRefusals, Limit::kRetriesPerSecond), 80U);
  EXPECT_LE(count(kRetries, RetryReason::kConnectionLost), 20U);

  Connection& bob = connect_as("bob");
  for (int i = 0; i < 7; ++i) {
    const Request& read = send(bob, "GET", kPods);
    call().fail();
    ASSERT_TRUE(read.is_open());
  }
  pass(4s);
  const Request& later = get();
  call().fail();
  EXPECT_TRUE(later.is_open());
}

TEST_P(Isolation, OneClientsUploadsLeaveRoomForAnothersRetry) {
  config_.limits.replay_total_bytes = 100'000;
  for (int i = 0; i < 100; ++i) begin_upload(alice_).owned->on_data(std::string(1000, 'x'));
  EXPECT_GT(count(kRefusals, Limit::kReplayTotalBytes), 0U);

  const Request& write = begin_upload(connect_as("bob"));
  write.owned->on_data(std::string(40'000, 'y'));
  call().fail(http::Failure::kRefused);
  EXPECT_TRUE(write.is_open());
  EXPECT_EQ(call().body.size(), 40'000U);
}

TEST_P(Isolation, OneClientLowersABackendsWeightOnlyForItself) {
  std::vector<Connection*> others;
  for (const char* user : {"b", "c", "d", "e"}) others.push_back(&connect_as(user));
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 3; ++i) be_throttled_by_the_first_backend(connect(certificate_.get()), 9);
    for (Connection* other : others) ASSERT_EQ(spread(*other), (std::array{10, 10, 10}));
  }
  be_throttled_by_the_first_backend(alice_, 60);
  EXPECT_LT(spread(alice_)[0], 8);
}

TEST_P(Isolation, WhatManyClientsReportLowersItForAllUntilItIsStale) {
  for (int i = 0; i < 12; ++i) be_throttled_by_the_first_backend(connect_as(std::to_string(i)), 9);
  EXPECT_LT(spread(alice_)[0], 8);
  pass(11s);
  EXPECT_EQ(spread(alice_), (std::array{10, 10, 10}));
}

TEST_P(Isolation, UnprovenClientsLeaveBackendConnectionsForOthers) {
  shared_.admission.set_connection_limits(16, 8);
  for (int i = 0; i < 50; ++i) {
    Connection& flooder = connect();
    for (int j = 0; j < 3; ++j)
      begin_upload(flooder, {{"authorization", fmt::format("Bearer {}-{}", i, j)}});
  }
  ASSERT_EQ(calls(), 12U);

  begin_upload(connect(nullptr, "10.0.0.10"));
  EXPECT_EQ(calls(), 13U) << "another address";
  send(connect(), "GET", kPods, {{"authorization", "Bearer new"}});
  EXPECT_EQ(calls(), 14U) << "a first read from the same address";
  get(kPods + "/a/proxy/x");
  EXPECT_EQ(calls(), 15U) << "a proven client";
}

TEST_P(Isolation, AProvenTokenFreesItsPlaceAndItsWaitingRequestsNeedNone) {
  shared_.admission.set_connection_limits(1, 8);
  Connection& node = connect();
  for (int i = 0; i < 3; ++i) send(node, "GET", kWatch, {{"authorization", "Bearer node"}});
  send(connect(), "GET", kWatch, {{"authorization", "Bearer next"}});
  ASSERT_EQ(calls(), 1U);
  call().answer(200, kJson);
  ASSERT_EQ(calls(), 4U);
  EXPECT_EQ(std::ranges::count(network_.calls, true, &fake::Stream::multiplexed), 2);
}

TEST_P(Isolation, ATokenIsProvenHoweverItsSchemeIsSpelled) {
  for (const char* authorization : {"bearer a", "BEARER b more", "\u00a0Bearer c\u2003"}) {
    const size_t before = calls();
    for (int i = 0; i < 20; ++i) send(connect(), "GET", kWatch, {{"authorization", authorization}});
    ASSERT_EQ(calls(), before + 1);
    call().answer(200, kJson);
    pass(100ms);
    EXPECT_EQ(calls(), before + 20);
  }
  EXPECT_EQ(std::ranges::count(network_.calls, false, &fake::Stream::multiplexed), 3);
}

TEST_P(Isolation, LongRequestsNeverFillTheWayIn) {
  shared_.admission.set_connection_limits(4, 16);
  network_.serve = [](fake::Stream& call) { call.answer(200); };
  for (int i = 0; i < 30; ++i)
    send(connect(nullptr, fmt::format("10.0.1.{}", i)), "GET", kPods + "/a/log");
  EXPECT_EQ(running().size(), 12U);
  EXPECT_EQ(requests_.back().status(), 429);

  const Request& newcomer = send_token("new", kPods + "/a/log");
  clock_.settle();
  EXPECT_EQ(newcomer.status(), 200);
}

TEST_P(Isolation, OnePodCannotTakeItsSiblingsRetriesNorItsAccountEveryones) {
  config_.review_tokens = true;
  config_.limits.retries_per_second = 25;
  learn_local_signer();
  const auto retries_of = [&](const std::string& token) {
    send_token(token, kPods + "/a");
    call().respond(200);
    const uint64_t before = count(kRetries, RetryReason::kConnectionLost);
    for (int i = 0; i < 60; ++i) {
      for (const Request& read = send_token(token, kPods + "/a"); read.is_open();) call().fail();
    }
    return count(kRetries, RetryReason::kConnectionLost) - before;
  };
  EXPECT_GT(retries_of(account_token("one")), 30U);
  EXPECT_GT(retries_of(account_token("two")), 10U);
  for (int pod = 0; pod < 5; ++pod) retries_of(account_token(std::to_string(pod)));
  EXPECT_LE(count(kRetries, RetryReason::kConnectionLost), 75U);

  const Request& read = get();
  call().fail();
  EXPECT_TRUE(read.is_open());
}

TEST_P(Isolation, OneClientHasTheWholeRetryBudgetOfItsShare) {
  for (int i = 0; i < 100; ++i) get(kPods + "/a");
  const Request& write = post(std::string(1'200'000, 'x'));
  call().fail(http::Failure::kRefused);
  for (size_t i = 0; i < 100; ++i) network_.calls[i].fail();
  EXPECT_EQ(running().size(), 101U);
  EXPECT_TRUE(write.is_open());
}

TEST_P(Isolation, FewClientsAreSpreadOverTheBackends) {
  std::array<int, 3> watches{};
  for (int i = 0; i < 12; ++i) {
    send(connect_as(std::to_string(i)), "GET", kWatch);
    ++watches.at(call().backend);
  }
  EXPECT_EQ(watches, (std::array{4, 4, 4}));
}

TEST_P(Isolation, AWaitForAConnectionEndsIn429) {
  shared_.admission.set_connection_limits(1, 1);
  send(connect(), "GET", kPods + "/a/log");
  Request& write = begin_upload(connect());
  const Request& watch = send(connect(), "GET", kWatch);
  pass(14s);
  write.owned->on_data("a trickle buys no time");
  EXPECT_TRUE(watch.is_open());
  pass(2s);
  EXPECT_EQ(write.status(), 429);
  EXPECT_EQ(watch.field("retry-after"), "1");
  EXPECT_EQ(count(kRefusals, Limit::kBackendConnections), 2U);
  EXPECT_EQ(calls(), 1U);
}

TEST_P(Isolation, OnlyAClientThatHoldsMuchIsRefusedForMemory) {
  memory_pool_.limit = 1 << 20;
  Connection& bob = connect_as("bob");
  while (get(kPods, {{"a", std::string(10'000, 'x')}}).is_open()) ASSERT_LT(calls(), 100U);
  EXPECT_EQ(requests_.back().status(), 429);
  EXPECT_TRUE(memory_was_exceeded_);
  EXPECT_TRUE(begin_upload(bob).is_open());
}

TEST_P(Isolation, AnOpenWatchIsNotChargedButItsPartialEventIs) {
  get(kWatch);
  EXPECT_GT(alice_.memory.held(), 0U);
  call().answer(200, kJson);
  EXPECT_EQ(alice_.memory.held(), 0U);
  call().write(std::string(5000, 'x'));
  EXPECT_EQ(alice_.memory.held(), 5000U);
  call().fail();
  EXPECT_EQ(alice_.memory.held(), 0U);
}

}  // namespace
}  // namespace kubefront::pipeline
