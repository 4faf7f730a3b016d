#include "tests/proxy/pipeline/policy_rig.h"

namespace kubefront::pipeline {
namespace {

const std::string kMaps = "/api/v1/configmaps?resourceVersion=0";
const std::string kLargeBody(size_t{600} * 1024, 'x');

class Lists : public OnAnyWorkers<PolicyRig> {
 protected:
  // What the main thread does every 20 ms. Returns whether it is to go on.
  bool measure(bool is_strained, int times = 1) {
    bool goes_on = false;
    for (int i = 0; i < times; ++i) {
      shared_.admission.lists.change(
          [&](admit::ListAllowance& lists) { goes_on = lists.note_strain(is_strained); });
      clock_.advance(20ms);
    }
    return goes_on;
  }

  // Each list is on a connection of its own, and so on any worker.
  void storm(const std::string& target = kMaps, int lists = 50) {
    for (int i = 0; i < lists; ++i) send(connect(certificate_.get()), "GET", target);
  }

  // Whether a backend gets it at once.
  bool starts(Connection& client, const std::string& target, std::string_view method = "GET") {
    const size_t before = calls();
    send(client, method, target);
    return calls() > before;
  }

  Connection& bob_ = connect_as("bob");
};

INSTANTIATE_TEST_SUITE_P(Workers, Lists, kWorkerCounts);

TEST_P(Lists, WithNoStrainAllStartAtOnceHoweverLongTheyTake) {
  storm(kMaps, 200);
  EXPECT_EQ(running().size(), 5U);
  EXPECT_TRUE(measure(false, 10));
  EXPECT_EQ(running().size(), 200U);
  EXPECT_FALSE(measure(false, 2));
}

TEST_P(Lists, UnderStrainAPartyRunsOneListOfAResourceAtATime) {
  measure(true);
  storm();
  EXPECT_EQ(running().size(), 1U);
  call().respond(200, kLargeBody);
  EXPECT_EQ(running().size(), 1U);
  EXPECT_EQ(queue().waiting, 48U);

  EXPECT_TRUE(starts(bob_, kMaps));
  for (int i = 0; i < 73; ++i) EXPECT_TRUE(starts(alice_, "/api/v1/kind" + std::to_string(i)));
  measure(false, 20);
  EXPECT_EQ(queue().waiting, 0U);
}

TEST_P(Lists, ABriefCalmInAStormOnlyReplacesTheListsThatEnd) {
  storm();
  measure(true);
  call().respond(200, kLargeBody);
  ASSERT_EQ(running().size(), 4U);
  measure(false, 5);
  running().back()->respond(200, kLargeBody);
  EXPECT_EQ(running().size(), 4U);
  measure(false, 5);
  EXPECT_EQ(running().size(), 5U);
}

TEST_P(Lists, OnlyWhatMayBeLargeWaitsAndNotAnAdministrators) {
  get(kMaps + "&labelSelector=small");
  pass(1200ms);
  call().respond(200);
  measure(true);
  storm();
  for (const std::string& target :
       {kMaps + "&labelSelector=small", kPods + "/a", kPods + "?fieldSelector=metadata.name%3Da",
        std::string("/api/v1/configmaps?watch=1&resourceVersion=5"), std::string("/readyz")}) {
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(starts(alice_, target)) << target;
  }
  EXPECT_TRUE(starts(alice_, kMaps, "POST"));
  EXPECT_FALSE(starts(alice_, kMaps + "&labelSelector=other"));
  Connection& admin = connect_as("admin", {"kubeadm:cluster-admins"});
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(starts(admin, kMaps));
}

TEST_P(Lists, AnExemptRuleOrTheKeyTurnsItOff) {
  measure(true);
  set_rules("- {match: {user: bob}, exempt: true}");
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(starts(bob_, kMaps));
  config_.queue_lists = false;
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(starts(alice_, kMaps));
}

TEST_P(Lists, AListThatProvesSmallStopsWaitingAndOneThatHasGrownWaitsAgain) {
  measure(true);
  storm();
  call().respond(200);
  ASSERT_EQ(running().size(), 49U);
  call().respond(200, kLargeBody.substr(0, 40000), {{"content-encoding", "gzip"}});
  storm();
  EXPECT_EQ(queue().waiting, 49U);
}

TEST_P(Lists, AWaitEndsInA429AfterTenSeconds) {
  measure(true);
  storm();
  pass(9s);
  EXPECT_EQ(requests_.back().status(), 0);
  pass(1250ms);
  EXPECT_EQ(requests_.back().status(), 429);
  EXPECT_EQ(requests_.back().field("retry-after"), "1");
  EXPECT_GT(count(kRefusals, config::Limit::kListQueue), 0U);
  EXPECT_EQ(queue().waiting, 0U);
}

TEST_P(Lists, AWatchHoldsItsTurnOnlyForItsOpeningEvents) {
  const std::string added = R"({"type":"ADDED","object":{"data":")" + kLargeBody + "\"}}\n";
  const std::string end = R"({"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9",)"
                          R"("annotations":{"k8s.io/initial-events-end":"true"}}}})"
                          "\n";
  measure(true);
  storm(kPods + "?watch=1&sendInitialEvents=true&allowWatchBookmarks=true", 3);
  call().answer(200, {{"content-type", "application/json"}});
  call().write(added);
  ASSERT_EQ(running().size(), 1U);
  call().write(end);
  EXPECT_EQ(running().size(), 2U);
}

TEST_P(Lists, AWatchWithNoVersionIsSmallHoweverBusyItsObjectIs) {
  measure(true);
  storm("/api/v1/configmaps?watch=1", 30);
  fake::Stream& first = call();
  first.answer(200, {{"content-type", "application/json"}});
  for (int i = 0; i < 11; ++i) {
    first.write(R"({"type":"MODIFIED","object":{"data":")" + std::string(40000, 'x') + "\"}}\n");
    clock_.advance(100ms);
  }
  EXPECT_EQ(running().size(), 30U);
}

TEST_P(Lists, AnAccountIsOneCallerWhosePodsTakeTurns) {
  network_.serve = [](fake::Stream& call) {
    if (!is_review(call)) return;
    call.field("authorization").ends_with("root") ? name(call, "root", "system:masters")
                                                  : name_account(call);
  };
  measure(true);
  send(connect(), "GET", kMaps);  // a stranger's
  for (int i = 0; i < 30; ++i) send_token(account_token("greedy"), kMaps);
  pass(250ms);
  const Request& sibling = send_token(account_token("sibling"), kMaps);
  send_token("root", kMaps);
  pass(250ms);
  ASSERT_EQ(running().size(), 3U);

  for (int i = 0; i < 2; ++i) {
    for (fake::Stream* call : running()) call->respond(200, kLargeBody);
  }
  running().front()->respond(200, kLargeBody);
  EXPECT_EQ(sibling.status(), 200);
}

}  // namespace
}  // namespace kubefront::pipeline
