#include "tests/proxy/pipeline/policy_rig.h"

namespace kubefront::pipeline {
namespace {

const std::string kMaps = "/api/v1/configmaps?resourceVersion=0";
const std::string kLargeBody(size_t{600} * 1024, 'x');

class Lists : public PolicyRig {
 protected:
  void teach(const std::string& target = kMaps, std::string_view body = kLargeBody) {
    get(target);
    call().respond(200, body);
  }
  void storm(const std::string& target = kMaps, int count = 50) {
    for (int i = 0; i < count; ++i) get(target);
  }
  // Whether a backend gets it at once.
  bool starts(Connection& client, const std::string& target, std::string_view method = "GET") {
    const size_t before = calls();
    send(client, method, target);
    return calls() > before;
  }
  size_t limit() const { return shared_.list_queue.stats().limit; }
  // Backends that run `cores` lists at full speed.
  void run_rounds(size_t cores, int rounds) {
    for (int i = 0; i < rounds; ++i) {
      storm(kMaps, 80 - static_cast<int>(std::ranges::count_if(requests_, &Request::is_open)));
      const std::vector<fake::Stream*> calls = running();
      pass(20ms * static_cast<int>(std::max(cores, calls.size())) / static_cast<int>(cores));
      for (fake::Stream* call : calls) call->respond(200, kLargeBody);
      for (Request& request : requests_) request.body = std::string();
    }
  }

  Connection& bob_ = connect_as("bob");
};

TEST_F(Lists, OnlyExpensiveListsWaitAndNotAnAdministrators) {
  teach(kPods, "{}");
  teach();
  storm();
  EXPECT_EQ(running().size(), 4U);
  for (const std::string& target :
       {kPods, kPods + "/a", kMaps + "&limit=1", kPods + "?fieldSelector=metadata.name%3Da",
        std::string("/api/v1/configmaps?watch=1&resourceVersion=5"), std::string("/readyz")}) {
    EXPECT_TRUE(starts(alice_, target)) << target;
  }
  EXPECT_TRUE(starts(alice_, kMaps, "POST"));
  EXPECT_FALSE(starts(alice_, kMaps + "&timeoutSeconds=7&x=y"));
  Connection& admin = connect_as("admin", {"kubeadm:cluster-admins"});
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(starts(admin, kMaps));
}

TEST_F(Lists, AnExemptRuleOrTheKeyTurnsItOff) {
  teach();
  set_rules("- {match: {user: bob}, exempt: true}");
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(starts(bob_, kMaps));
  config_.queue_lists = false;
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(starts(alice_, kMaps));
}

TEST_F(Lists, AStormOfUnknownCostWaitsForItsFirstAnswer) {
  storm();
  ASSERT_EQ(running().size(), 8U);
  for (fake::Stream* call : running()) call->respond(200, kLargeBody);
  pass(10ms);
  EXPECT_EQ(running().size(), limit());

  const size_t before = running().size();
  storm(kPods);
  call().respond(200);
  pass(10ms);
  EXPECT_EQ(running().size(), before + 49);
}

TEST_F(Lists, WithNoAnswerToLearnFromTheyAllGoInTime) {
  storm();
  pass(2s);
  EXPECT_EQ(running().size(), 50U);
}

TEST_F(Lists, AnotherCallerGoesAheadOfTheStorm) {
  teach();
  storm();
  EXPECT_TRUE(starts(bob_, kMaps));
  const Request& second = send(bob_, "GET", kMaps);
  for (int i = 0; i < 6; ++i) running().front()->respond(200, kLargeBody);
  for (fake::Stream* call : running()) call->respond(200, kLargeBody);
  EXPECT_EQ(second.status(), 200);
}

TEST_F(Lists, AWaitEndsInA429AfterTenSeconds) {
  teach();
  storm();
  pass(9s);
  EXPECT_EQ(requests_.back().status(), 0);
  pass(1250ms);
  EXPECT_EQ(requests_.back().status(), 429);
  EXPECT_EQ(requests_.back().field("retry-after"), "1");
  EXPECT_GT(stats().refusals[config::Limit::kListQueue], 0U);
  EXPECT_EQ(shared_.list_queue.stats().waiting, 0U);
}

TEST_F(Lists, SlowReadersGiveUpTheirPlacesAndHoldUpOnlyThemselves) {
  teach();
  for (int i = 0; i < 40; ++i) get(kMaps).unread = 1;
  pass(8s);
  EXPECT_LE(running().size(), 20U);
  EXPECT_EQ(shared_.list_queue.stats().running, 0U);
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(starts(bob_, kMaps));
}

TEST_F(Lists, ASlowReaderGetsNoPlaceByAListThatHasGrown) {
  teach(kMaps, "{}");
  get(kMaps).unread = 1;
  pass(2s);
  call().answer(200);
  call().write(kLargeBody);
  EXPECT_EQ(shared_.list_queue.stats().running, 0U);
}

TEST_F(Lists, AControllerStartsAllOfItsLargeListsAtOnce) {
  for (int i = 0; i < 20; ++i) teach("/api/v1/kind" + std::to_string(i));
  for (int i = 0; i < 73; ++i) EXPECT_TRUE(starts(bob_, "/api/v1/kind" + std::to_string(i)));
}

TEST_F(Lists, VaryingTheSelectorIsNoWayRound) {
  teach();
  for (int i = 0; i < 100; ++i) get(kMaps + "&labelSelector=a!%3D" + std::to_string(i));
  pass(2s);
  EXPECT_LE(running().size(), 40U);
  EXPECT_TRUE(starts(bob_, kMaps + "&labelSelector=mine"));
}

TEST_F(Lists, CompressedAndSlowListsAreExpensiveToo) {
  get(kMaps);
  call().respond(200, kLargeBody.substr(0, 40000), {{"content-encoding", "gzip"}});
  for (int i = 0; i < 2; ++i) {
    get(kPods);
    pass(1s);
    call().respond(200);
  }
  storm(kMaps);
  storm(kPods);
  EXPECT_EQ(running().size(), 4U);
}

TEST_F(Lists, AListThatHasShrunkStopsWaiting) {
  teach();
  storm();
  for (int i = 0; i < 3; ++i) running().front()->respond(200);
  pass(10ms);
  EXPECT_EQ(running().size(), 47U);
}

TEST_F(Lists, AWatchHoldsAPlaceOnlyForItsOpeningEvents) {
  const std::string added = R"({"type":"ADDED","object":{"data":")" + kLargeBody + "\"}}\n";
  const std::string end = R"({"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9",)"
                          R"("annotations":{"k8s.io/initial-events-end":"true"}}}})"
                          "\n";
  const auto open = [&](fake::Stream& call) {
    call.answer(200, {{"content-type", "application/json"}});
    call.write(added);
  };
  const std::string watch_list = kPods + "?watch=1&sendInitialEvents=true&allowWatchBookmarks=true";
  get(watch_list);
  fake::Stream& first = call();
  open(first);
  storm(watch_list, 10);
  pass(1s);
  EXPECT_EQ(running().size(), 4U);
  first.write(end);
  EXPECT_EQ(running().size(), 5U);

  for (Request& request : requests_) leave(request);
  get(kPods + "?watch=1");
  open(call());
  EXPECT_EQ(shared_.list_queue.stats().running, 1U);
  pass(500ms);
  EXPECT_EQ(shared_.list_queue.stats().running, 0U);
}

TEST_F(Lists, ATokenIsNamedBeforeItWaitsSoThatAllPodsOfAnAccountAreOneCaller) {
  teach();
  network_.serve = [](fake::Stream& call) {
    if (is_review(call))
      name(call, "agent", call.field("authorization").ends_with("root") ? "system:masters" : "g");
  };
  for (int i = 0; i < 30; ++i) send_token(account_token(std::to_string(i)), kMaps);
  pass(100ms);
  const size_t before = running().size();
  EXPECT_LE(before, 6U);
  send_token("root", kMaps);
  pass(100ms);
  EXPECT_EQ(running().size(), before + 1);
}

TEST_F(Lists, TheLimitFollowsWhatTheBackendsCarry) {
  teach();
  run_rounds(12, 45);
  EXPECT_GE(limit(), 16U);
  run_rounds(2, 30);
  EXPECT_LE(limit(), 6U);
}

TEST_F(Lists, TheLimitFallsWhileSingleReadsAreSlow) {
  teach();
  for (int i = 0; i < 30; ++i) {
    get(kPods + "/a");
    pass(200ms);
    call().respond(200);
  }
  run_rounds(100, 5);
  EXPECT_EQ(limit(), 2U);
}

}  // namespace
}  // namespace kubefront::pipeline
