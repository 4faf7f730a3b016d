// One apiserver cannot do what the others can.
#include <set>

#include "tests/proxy/pipeline/policy_rig.h"

namespace kubefront::pipeline {
namespace {

const std::string kTooLarge = R"({"message":"Timeout: Too large resource version: 9, current: 5"})";
const std::string kFreshList = kPods + "?resourceVersion=9";

class PartialFailure : public OnAnyWorkers<PolicyRig> {
 protected:
  PartialFailure() { config_.review_tokens = false; }

  void let_first_backend_answer(int status, const std::string& body = "{}") {
    network_.serve = [this, status, body](fake::Stream& call) {
      const bool is_refused = call.backend == 0 && !call.field("authorization").ends_with("plain");
      refusals_ += is_refused ? 1 : 0;
      is_refused ? call.respond(status, body) : call.respond(200);
    };
  }
  int status_of(const Request& request) {
    clock_.advance(1ms);
    clock_.settle();
    return request.status();
  }
  std::vector<std::string> reported() { return backends_.backends[0].backend->refusals.describe(); }

  size_t refusals_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Workers, PartialFailure, kWorkerCounts);

TEST_P(PartialFailure, TokensOfAnIssuerThatOneCannotReachGoToTheOthersUntilItCan) {
  let_first_backend_answer(401);
  for (int i = 0; i < 60; ++i)
    EXPECT_EQ(status_of(send_token(foreign_token(std::to_string(i)))), 200);
  EXPECT_EQ(refusals_, 3U);
  EXPECT_EQ(reported(), std::vector<std::string>{"tokens of other"});

  std::set<size_t> used_for_others;
  for (int i = 0; i < 6; ++i) {
    send_token("plain");
    used_for_others.insert(call().backend);
  }
  EXPECT_TRUE(used_for_others.contains(0));

  answer_at_once();
  for (int i = 0; i < 6 && !reported().empty(); ++i) {
    pass(5s);
    status_of(send_token(foreign_token()));
  }
  EXPECT_TRUE(reported().empty());
}

TEST_P(PartialFailure, AWriteThatWasRefusedAtTheDoorIsSentAgainWhole) {
  const Request& write = post("body");
  call().respond(401);
  EXPECT_EQ(call().body, "body");
  call().respond(401, R"({"message":"admission webhook \"a\" denied the request"})");
  EXPECT_EQ(write.status(), 401);
  EXPECT_EQ(calls(), 2U);
  EXPECT_EQ(count(kRetries, RetryReason::kPartialFailure), 1U);
}

TEST_P(PartialFailure, AFloodOfWrongTokensIsNotMultipliedAndSteersNobody) {
  network_.serve = [](fake::Stream& call) { call.respond(401); };
  for (int i = 0; i < 300; ++i) EXPECT_EQ(status_of(send_token("wrong" + std::to_string(i))), 401);
  EXPECT_LE(calls(), 325U);
  EXPECT_TRUE(reported().empty());
}

TEST_P(PartialFailure, ReadsGoRoundACacheThatLags) {
  let_first_backend_answer(504, kTooLarge);
  for (int i = 0; i < 30; ++i) EXPECT_EQ(status_of(send(connect_as("a"), "GET", kFreshList)), 200);
  EXPECT_EQ(refusals_, 3U);
  EXPECT_EQ(reported(), std::vector<std::string>{"reads of pods"});
}

TEST_P(PartialFailure, FailuresThatOneClientProvokesAmongOthersSuccessesSteerNobody) {
  backends_.backends[2].usable = false;
  publish();
  network_.serve = [](fake::Stream& call) {
    const bool is_refused = call.backend == 0 && call.field("x-remote-user") == "sly";
    is_refused ? call.respond(504, kTooLarge) : call.respond(200);
  };
  Connection& sly = connect_as("sly");
  for (int i = 0; i < 20; ++i) {
    status_of(send(sly, "GET", kFreshList));
    for (int other = 0; other < 2; ++other) status_of(get(kFreshList));
    EXPECT_TRUE(reported().empty());
  }
}

TEST_P(PartialFailure, ADrainedBackendTakesWhatTheLastOneFailsBeforeTheChecksHaveNoticed) {
  backends_.backends[1].is_reserve = true;
  evacuate(1, MoveReason::kDrained);
  evacuate(2, MoveReason::kDrained);
  const Request& read = get();
  network_.kill(0);
  EXPECT_EQ(call().backend, 1U);
  call().respond(200);
  EXPECT_EQ(read.status(), 200);
}

TEST_P(PartialFailure, OtherRefusalsAreTheClientsToHear) {
  for (const int status : {403, 404, 429, 500, 503, 504}) {
    const Request& read = get();
    call().respond(status);
    EXPECT_EQ(read.status(), status);
  }
  const Request& write = post();
  call().respond(504, kTooLarge);
  const Request& proxied = get(kPods + "/a/proxy/b");
  call().respond(401);
  EXPECT_EQ(write.status() + proxied.status(), 504 + 401);
}

}  // namespace
}  // namespace kubefront::pipeline
