#include "tests/proxy/pipeline/rig.h"

namespace kubefront::pipeline {
namespace {

using upstream::Credential;

using Identify = Rig;
using Admit = Rig;
using Route = Rig;

TEST_F(Identify, ACertificateBecomesHeadersAndTheClientsOwnAreDropped) {
  get(kPods, {{"x-remote-user", "root"},
              {"x_remote_group", "system:masters"},
              {"authorization", "Bearer x"},
              {"x-forwarded-for", "1.2.3.4"}});
  EXPECT_EQ(call().credential, Credential::kFrontProxy);
  EXPECT_EQ(call().field("x-remote-user"), "alice");
  EXPECT_EQ(call().field("x-forwarded-for"), "10.0.0.9");
  EXPECT_EQ(call().field("x_remote_group") + call().field("authorization"), "");
}

TEST_F(Identify, ATokenSharesConnectionsFromItsAcceptanceUntilItsFirst401) {
  Connection& pod = connect();
  const auto is_shared = [&](const std::string& token, int status) {
    send(pod, "GET", kPods, {{"authorization", token}});
    EXPECT_EQ(call().credential, Credential::kNone);
    const bool multiplexed = call().multiplexed;
    while (requests_.back().status() == 0) call().respond(status);
    pass(250ms);
    return multiplexed;
  };
  for (const int before_authentication : {400, 431, 500, 503, 504})
    EXPECT_FALSE(is_shared("Bearer a", before_authentication));
  EXPECT_FALSE(is_shared("Bearer a", 403));
  EXPECT_FALSE(is_shared("Bearer b", 401));
  EXPECT_TRUE(is_shared("Bearer a", 401));
  EXPECT_FALSE(is_shared("Bearer a", 200));
  EXPECT_FALSE(is_shared("Basic a", 200));
  EXPECT_FALSE(is_shared("Basic a", 200));
}

TEST_F(Identify, ARemovedCaEndsTheIdentityOfAnOpenConnection) {
  get();
  call().respond(200);
  trust(other_ca_.get());
  get();
  EXPECT_EQ(call().credential, Credential::kThrowaway);
  EXPECT_EQ(call().field("x-remote-user"), "");
  EXPECT_FALSE(alice_.asked_to_reconnect);
  call().respond(401);
  EXPECT_TRUE(alice_.asked_to_reconnect);
}

TEST_F(Identify, ARetryAfterARenameCarriesOnlyOurHeaderOfTheNewName) {
  get(kPods, {{"x-who", "root"}});
  EXPECT_EQ(call().field("x-who"), "root");
  config_.identity_headers.user = "x-who";
  reload();
  call().fail();
  ASSERT_EQ(calls(), 2U);
  EXPECT_EQ(call().field("x-who"), "alice");
}

TEST_F(Admit, WhatIsNoKubernetesRequestIsAnsweredWithoutABackend) {
  EXPECT_EQ(send(alice_, "CONNECT", "example.com:443").status(), 405);
  EXPECT_EQ(get("api/v1").status(), 400);
  EXPECT_EQ(calls(), 0U);
  EXPECT_EQ(count(kRefusals, config::Limit::kMalformed), 2U);
  EXPECT_EQ(stats().local.requests, 2U);
}

TEST_F(Admit, ASuspendedRequestKeepsItsBodyAndGoesOnInItsTurn) {
  Connection& stranger = connect();
  for (int i = 0; i < 100; ++i) send(stranger, "GET", kPods + "/a/log");
  Request& gone = send(stranger, "GET", kPods + "/gone");
  Request& write = send(stranger, "POST", kPods, {}, false);
  write.owned->on_data("kept");
  write.owned->on_end();
  leave(gone);
  pass(1s);
  ASSERT_EQ(calls(), 100U);

  get();  // another client does not wait
  ASSERT_EQ(calls(), 101U);
  network_.calls.front().answer(200);
  ASSERT_EQ(calls(), 102U);
  EXPECT_EQ(call().body, "kept");
  EXPECT_TRUE(call().ended);
}

TEST_F(Route, WithNoBackendAWatchGets429AndAnythingElse503) {
  for (size_t i = 0; i < 3; ++i) evacuate(i, MoveReason::kUnready);
  for (const auto& [request, status] : {std::pair{&get(), 503},
                                        {&get(kPods + "?watch=1"), 429},
                                        {&send(alice_, "DELETE", kPods), 503}}) {
    EXPECT_EQ(request->status(), status);
    EXPECT_EQ(request->field("retry-after"), "1");
  }
}

TEST_F(Route, AClientStaysForFiveSecondsWhereItWroteWhatApiserversCache) {
  const auto backends_used = [&] {
    std::set<size_t> used;
    for (int i = 0; i < 9; ++i) {
      get();
      used.insert(call().backend);
      call().respond(200);
    }
    return used;
  };
  post();
  call().respond(201);
  EXPECT_EQ(backends_used().size(), 3U);

  post("{}", "/apis/rbac.authorization.k8s.io/v1/roles");
  const size_t writer = call().backend;
  pass(10s);  // the time runs from the answer
  call().respond(201);
  pass(4900ms);
  EXPECT_EQ(backends_used(), std::set{writer});
  pass(200ms);
  EXPECT_GT(backends_used().size(), 1U);
}

}  // namespace
}  // namespace kubefront::pipeline
