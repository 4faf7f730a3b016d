// One client's use of what all clients share.
#include "tests/proxy/pipeline/watch_rig.h"

namespace kubefront::pipeline {
namespace {

using config::Limit;

class Isolation : public Rig {
 protected:
  Connection& connect_as(const std::string& user) {
    return connect(
        certificates_
            .emplace_back(sign({tls::Role::kClient, user}, key_.get(), ca_.get(), ca_key_.get()))
            .get());
  }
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

  std::vector<tls::CertificatePtr> certificates_;
};

TEST_F(Isolation, WhatTheApiserverWouldResetIsAnswered400) {
  for (const char* target : {"/a%zz", "/a%", "/a%1", "/a%1?b"})
    EXPECT_EQ(get(target).status(), 400) << target;
  EXPECT_EQ(calls(), 0U);
  get("/a%20?b=%zz");
  EXPECT_EQ(calls(), 1U);
}

TEST_F(Isolation, WhatCouldEndASharedConnectionGetsOneToItself) {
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

TEST_F(Isolation, AnAnswerToOptionsProvesNoToken) {
  Connection& forger = connect();
  send(forger, "OPTIONS", "*", {{"authorization", "Bearer made-up"}});
  call().respond(200);
  send(forger, "GET", kPods, {{"authorization", "Bearer made-up"}});
  EXPECT_FALSE(call().multiplexed);
}

TEST_F(Isolation, OneClientGetsHalfOfTheRetryBudget) {
  config_.limits.retries_per_second = 10;
  for (int i = 0; i < 100; ++i) {
    for (const Request& read = get(); read.is_open();) call().fail();
  }
  EXPECT_GT(stats().refusals[Limit::kRetriesPerSecond], 80U);
  EXPECT_LE(stats().retries[RetryReason::kConnectionLost], 20U);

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

TEST_F(Isolation, OneClientsUploadsLeaveRoomForAnothersRetry) {
  config_.limits.replay_total_bytes = 100'000;
  for (int i = 0; i < 100; ++i) begin_upload(alice_).owned->on_data(std::string(1000, 'x'));
  EXPECT_GT(stats().refusals[Limit::kReplayTotalBytes], 0U);

  const Request& write = begin_upload(connect_as("bob"));
  write.owned->on_data(std::string(40'000, 'y'));
  call().fail(http::Failure::kRefused);
  EXPECT_TRUE(write.is_open());
  EXPECT_EQ(call().body.size(), 40'000U);
}

TEST_F(Isolation, OneClientLowersABackendsWeightOnlyForItself) {
  std::vector<Connection*> others;
  for (const char* user : {"b", "c", "d", "e"}) others.push_back(&connect_as(user));
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 3; ++i) be_throttled_by_the_first_backend(connect(certificate_.get()), 9);
    for (Connection* other : others) ASSERT_EQ(spread(*other), (std::array{10, 10, 10}));
  }
  be_throttled_by_the_first_backend(alice_, 60);
  EXPECT_LT(spread(alice_)[0], 8);
}

TEST_F(Isolation, WhatManyClientsReportLowersItForAllUntilItIsStale) {
  for (int i = 0; i < 12; ++i) be_throttled_by_the_first_backend(connect_as(std::to_string(i)), 9);
  EXPECT_LT(spread(alice_)[0], 8);
  pass(11s);
  EXPECT_EQ(spread(alice_), (std::array{10, 10, 10}));
}

TEST_F(Isolation, UnprovenClientsLeaveBackendConnectionsForOthers) {
  pipeline_.connection_share().set_capacity({.proven = 8, .unproven = 16});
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

TEST_F(Isolation, AProvenTokenFreesItsPlaceAndItsWaitingRequestsNeedNone) {
  pipeline_.connection_share().set_capacity({.proven = 8, .unproven = 1});
  Connection& node = connect();
  for (int i = 0; i < 3; ++i) send(node, "GET", kWatch, {{"authorization", "Bearer node"}});
  send(connect(), "GET", kWatch, {{"authorization", "Bearer next"}});
  ASSERT_EQ(calls(), 1U);
  call().answer(200, kJson);
  ASSERT_EQ(calls(), 4U);
  EXPECT_EQ(std::ranges::count(network_.calls, true, &fake::Stream::multiplexed), 2);
}

TEST_F(Isolation, AWaitForAConnectionEndsIn429) {
  pipeline_.connection_share().set_capacity({.proven = 1, .unproven = 1});
  send(connect(), "GET", kPods + "/a/log");
  Request& write = begin_upload(connect());
  const Request& watch = send(connect(), "GET", kWatch);
  pass(14s);
  write.owned->on_data("a trickle buys no time");
  EXPECT_TRUE(watch.is_open());
  pass(2s);
  EXPECT_EQ(write.status(), 429);
  EXPECT_EQ(watch.field("retry-after"), "1");
  EXPECT_EQ(stats().refusals[Limit::kBackendConnections], 2U);
  EXPECT_EQ(calls(), 1U);
}

TEST_F(Isolation, OnlyAClientThatHoldsMuchIsRefusedForMemory) {
  config_.limits.buffered_bytes = 1 << 20;
  Connection& bob = connect_as("bob");
  while (get(kPods, {{"a", std::string(10'000, 'x')}}).is_open()) ASSERT_LT(calls(), 100U);
  EXPECT_EQ(requests_.back().status(), 429);
  EXPECT_TRUE(memory_was_exceeded_);
  EXPECT_TRUE(begin_upload(bob).is_open());
}

TEST_F(Isolation, AnOpenWatchIsNotChargedButItsPartialEventIs) {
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
