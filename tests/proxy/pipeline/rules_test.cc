#include "tests/proxy/pipeline/policy_rig.h"

namespace kubefront::pipeline {
namespace {

const std::string kOnePod = kPods + "/a";
const std::string kPodWatch = kPods + "?watch=1&resourceVersion=1";

class Rules : public OnAnyWorkers<PolicyRig> {
 protected:
  // With backends that answer at once.
  int status_of(Connection& client, std::string_view target = kOnePod, const Fields& fields = {}) {
    answer_at_once();
    const Request& request = send(client, "GET", target, fields);
    clock_.settle();
    return request.status();
  }
  size_t answered(int status) {
    clock_.settle();
    return static_cast<size_t>(std::ranges::count(requests_, status, &Request::status));
  }
};

INSTANTIATE_TEST_SUITE_P(Workers, Rules, kWorkerCounts);

TEST_P(Rules, TheFirstMatchWinsAndABlockNamesItsRule) {
  set_rules(
      "- {match: {group: ops}, exempt: true}\n- {name: no-pods, match: {resource: pods}, block: "
      "true}");
  EXPECT_EQ(status_of(connect_as("bob", {"ops"})), 200);
  EXPECT_EQ(status_of(alice_, "/api/v1/nodes"), 200);
  EXPECT_EQ(status_of(alice_, kOnePod + "/status"), 200);
  const size_t before = calls();
  const Request& blocked = get();
  EXPECT_EQ(blocked.status(), 403);
  EXPECT_NE(blocked.body.find(R"(blocked by rule \"no-pods\")"), std::string::npos);
  EXPECT_EQ(blocked.field("retry-after"), "");
  EXPECT_EQ(calls(), before);
  EXPECT_EQ(counts(0).matched, 1U);
  EXPECT_EQ(counts(1).refused, 1U);
}

TEST_P(Rules, EachKeyIsReadAsTheApiserverOrTopWritesIt) {
  const std::string scale = "/apis/apps/v1/namespaces/ns/deployments/d/scale";
  for (const auto& [match, target, status] :
       std::initializer_list<std::tuple<std::string, std::string, int>>{
           {"group: 'system:authenticated'", "/version", 403},
           {"agent: 'curl/*'", "/version", 403},
           {"address: 10.0.0.0/24, user: alice", "/version", 403},
           {"address: '::ffff:10.0.0.9'", "/version", 403},
           {"address: '::FFFF:a00:9'", "/version", 403},
           {"address: '::ffff:10.0.*'", "/version", 403},
           {"address: 10.0.1.0/24, user: alice", "/version", 200},
           {"path: /metrics", "//m%65trics/", 403},
           {"resource: '*'", "/version", 200},
           {"api_group: core", "/version", 200},
           {"api_group: ''", kPods, 403},
           {"resource: deployments/scale, api_group: apps, namespace: ns, verb: get", scale, 403},
           {"resource: deployments.apps/scale", scale, 403},
           {"resource: '*s'", "/apis/apps/v1/daemon", 200},
           {"verb: watch", kPods + "?w%61tch=yes", 403}}) {
    set_rules("- {block: true, match: {" + match + "}}");
    EXPECT_EQ(status_of(alice_, target, {{"user-agent", "curl/8"}}), status) << match;
  }
  set_rules("- {block: true, match: {user: 'system:anonymous', group: 'system:unauthenticated'}}");
  EXPECT_EQ(status_of(connect()), 403);
}

TEST_P(Rules, ImpersonationCanGetARequestBlockedAndNothingElse) {
  set_rules("- {match: {group: ops}, exempt: true}\n- {match: {user: bob}, block: true}");
  EXPECT_EQ(status_of(connect_as("bob"), kOnePod,
                      {{"impersonate-user", "x"}, {"impersonate-group", "ops"}}),
            403);
  EXPECT_EQ(status_of(alice_, kOnePod, {{"impersonate-user", "bob"}}), 403);
  EXPECT_EQ(status_of(alice_), 200);
}

TEST_P(Rules, ACertificateIsBlockedAndNotItsUser) {
  set_rules("- {block: true, match: {certificate: " + tls::sha256_of(certificate_.get()) + "}}");
  EXPECT_EQ(status_of(alice_), 403);
  EXPECT_EQ(status_of(connect_as("alice")), 200);
}

TEST_P(Rules, ATrialCountsAndLetsLaterRulesDecide) {
  set_rules(R"(
- {match: {}, block: true, count_only: true}
- {match: {}, throttle: {rate: 2}, count_only: true}
- {match: {user: bob}, block: true})");
  for (int i = 0; i < 5; ++i) EXPECT_EQ(status_of(alice_), 200);
  EXPECT_EQ(counts(0).refused, 5U);
  EXPECT_EQ(counts(1).refused, 3U);
  EXPECT_EQ(status_of(connect_as("bob")), 403);
}

TEST_P(Rules, ACommandsThrottleOutranksAnExemptionButLiftsNoBlock) {
  set_rules(R"(
- {match: {user: alice}, throttle: {rate: 0.1}}
- {match: {resource: secrets}, block: true}
- {match: {user: alice}, exempt: true})",
            1);
  EXPECT_EQ(status_of(alice_, "/api/v1/secrets"), 403);
  EXPECT_EQ(status_of(alice_), 200);
  EXPECT_EQ(status_of(alice_), 0);
}

TEST_P(Rules, AThrottleHoldsBrieflyAndThenRefuses) {
  set_rules("- {match: {user: alice}, throttle: {rate: 10}}");
  answer_at_once();
  for (int i = 0; i < 30; ++i) get(kOnePod);
  EXPECT_EQ(answered(200), 10U);
  pass(550ms);
  EXPECT_EQ(answered(200), 15U);
  EXPECT_EQ(answered(429), 0U);
  pass(500ms);
  EXPECT_EQ(answered(200), 20U);
  EXPECT_EQ(answered(429), 10U);
  EXPECT_EQ(requests_.back().field("retry-after"), "1");
  EXPECT_EQ(counts(0).delayed, 10U);
}

TEST_P(Rules, ARateIsSharedUnlessItIsPerUserOrAddress) {
  for (const auto& [per, passed] : {std::pair{"rule", 1}, {"user", 2}, {"address", 3}}) {
    set_rules(std::string("- {match: {}, throttle: {rate: 0.1, per: ") + per + "}}");
    int served = 0;
    for (const char* user : {"a", "b"}) {
      for (const char* ip : {"10.0.0.1", "10.0.0.2", "10.0.0.3"})
        served += status_of(connect_as(user, {}, ip)) == 200 ? 1 : 0;
    }
    EXPECT_EQ(served, passed) << per;
    pass(1s);  // Those that are held would come under the next rule.
  }
}

TEST_P(Rules, ASlotPassesToWhoeverWaitsAndAWaiterMayLeave) {
  set_rules("- {match: {}, throttle: {concurrent: 1}}");
  get(kOnePod);
  leave(get(kOnePod));
  const Request& write = post("body");
  ASSERT_EQ(running().size(), 1U);
  call().respond(200);
  ASSERT_EQ(running().size(), 1U);
  EXPECT_EQ(call().body, "body");
  call().respond(201);
  EXPECT_EQ(write.status(), 201);
}

TEST_P(Rules, AThrottleOnWatchesBoundsThoseThatAreOpenAlready) {
  network_.serve = [](fake::Stream& call) { call.answer(200); };
  for (int i = 0; i < 5; ++i) get(kPodWatch);
  clock_.settle();
  set_rules("- {match: {verb: watch}, throttle: {concurrent: 2}}");
  EXPECT_EQ(running().size(), 2U);
  EXPECT_EQ(std::ranges::count_if(requests_, &Request::ended), 3);
  const Request& third = get(kPodWatch);
  pass(1s);
  EXPECT_EQ(third.status(), 429);
  leave(requests_.front());
  get(kPodWatch);
  EXPECT_EQ(running().size(), 2U);
}

TEST_P(Rules, ABlockEndsWatchesAndWaitsButNoWriteThatHasBeenSent) {
  const Request& watch = get(kPodWatch);
  call().answer(200);
  const Request& others = send(connect_as("bob"), "GET", kPodWatch);
  call().answer(200);
  const Request& write = post();
  fake::Stream& sent = call();
  set_rules("- {match: {verb: get}, throttle: {rate: 1}}");
  get(kOnePod);
  const Request& waiting = get(kOnePod);

  set_rules("- {match: {user: alice}, block: true}");
  EXPECT_TRUE(watch.ended);
  EXPECT_TRUE(others.is_open());
  EXPECT_EQ(waiting.status(), 403);
  sent.respond(201);
  EXPECT_EQ(write.status(), 201);
}

TEST_P(Rules, BackendsFallBackToTheRest) {
  set_rules("- {match: {user: alice}, backends: ['127.0.0.1:3']}");
  for (int i = 0; i < 4; ++i) {
    get(kOnePod);
    EXPECT_EQ(call().backend, 2U);
  }
  evacuate(2, MoveReason::kDrained);
  EXPECT_EQ(status_of(alice_), 200);
  EXPECT_NE(call().backend, 2U);
}

TEST_P(Rules, AnImpactIsEstimatedFromASample) {
  config_.state_dir = "/state";
  Connection& bob = connect_as("bob");
  for (int i = 0; i < 400; ++i) {
    status_of(i % 4 == 0 ? bob : alice_);
    pass(20ms);
  }
  config::Match match;
  match.add(config::MatchKey::kUser, "alice");
  const auto measure = [&] {
    admit::Impact sum;
    for (Pipeline& worker : workers_) sum.merge(worker.measure(match));
    return sum;
  };
  const admit::Impact impact = measure();
  EXPECT_NEAR(impact.per_second.all, 50, 15);
  EXPECT_NEAR(impact.per_second.matched / impact.per_second.all, 0.75, 0.2);
  pass(11s);
  EXPECT_EQ(measure().per_second.all, 0);
}

}  // namespace
}  // namespace kubefront::pipeline
