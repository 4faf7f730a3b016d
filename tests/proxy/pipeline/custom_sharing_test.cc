#include "tests/proxy/pipeline/sharing_rig.h"

namespace kubefront::pipeline {
namespace {

using Kind = kube::CustomResources::Kind;

const std::string kNodes = from(1, 600, "/apis/cilium.io/v2/ciliumnodes");
const std::string kApiService = "v2.cilium.io";
const std::string kDefinition = "ciliumnodes.cilium.io";

class CustomSharing : public OnAnyWorkers<Sharing> {
 protected:
  kube::CustomResources& known() { return shared_.sharing.custom_resources; }
  void list(const std::string& api_service = "local") {
    known().note_listing(Kind::kApiService, {{kApiService, api_service}}, clock_.now());
    known().note_listing(Kind::kDefinition, {{kDefinition, "1"}}, clock_.now());
  }
  void change(Kind kind, std::optional<std::string> revision) {
    known().note_change(kind, kind == Kind::kApiService ? kApiService : kDefinition,
                        std::move(revision), clock_.now());
  }
  void share_three() {
    list();
    for (const char* user : {"a", "b", "c"}) open(user, kNodes);
    ASSERT_EQ(running().size(), 1U);
  }
};

INSTANTIATE_TEST_SUITE_P(Workers, CustomSharing, kWorkerCounts);

TEST_P(CustomSharing, TheFirstWatchAsksForTheFactsAndIsSharedOnceTheyAreKnown) {
  open("kube-proxy", from(1, 600, "/apis/discovery.k8s.io/v1/endpointslices"));
  EXPECT_FALSE(known().is_wanted());
  open("a", kNodes);
  open("b", kNodes);
  EXPECT_TRUE(known().is_wanted());
  EXPECT_EQ(running().size(), 3U);
  list();
  let_them_join();
  EXPECT_EQ(running().size(), 2U);
}

TEST_P(CustomSharing, ItTakesBothALocalApiServiceAndADefinition) {
  list();
  const auto both = [&](const std::string& path) {
    return is_shared(from(1, 9, path), from(1, 9, path));
  };
  EXPECT_TRUE(both("/apis/cilium.io/v2/namespaces/a/ciliumnodes"));
  EXPECT_FALSE(both("/apis/cilium.io/v3/ciliumnodes"));
  EXPECT_FALSE(both("/apis/cilium.io/v2/others"));
  list("");
  pass(1s);
  EXPECT_FALSE(is_shared(kNodes, kNodes));
}

TEST_P(CustomSharing, AStreamOfTheAggregatedApiIsNotSharedWhenTheGroupBecomesLocal) {
  list("");
  open("a", kNodes);
  open("b", kNodes);
  change(Kind::kApiService, std::nullopt);
  change(Kind::kApiService, "local");
  pass(1s);
  EXPECT_EQ(running().size(), 2U);
  open("c", kNodes);
  open("d", kNodes);
  EXPECT_EQ(running().size(), 3U);
}

TEST_P(CustomSharing, AfterAChangeNobodyJoinsAndAllEndWithTheLeaderAfterItsLastEvent) {
  share_three();
  fake::Stream& leader = upstream();
  change(Kind::kDefinition, "2");
  pass(750ms);
  const Request& newcomer = open("d", kNodes);
  leader.write(changes(2, 2));
  leader.finish();
  EXPECT_EQ(calls(), 4U);
  for (size_t i = 0; i < 3; ++i) {
    EXPECT_EQ(requests_[i].body, changes(2, 2));
    EXPECT_TRUE(requests_[i].ended);
  }
  EXPECT_TRUE(newcomer.is_open() && newcomer.body.empty());
}

TEST_P(CustomSharing, WithoutAChangeAFollowerTakesOver) {
  share_three();
  list();
  upstream().finish();
  EXPECT_EQ(upstream().field("x-remote-user"), "b");
  EXPECT_TRUE(requests_.back().is_open());
}

TEST_P(CustomSharing, AnAggregatedApisAnswerToTheLeaderReachesNobodyElse) {
  share_three();
  change(Kind::kApiService, "");
  upstream().fail();
  fake::Stream& leader = upstream();
  leader.answer(200, kJson);
  leader.write(changes(2, 2));
  pass(250ms);
  EXPECT_EQ(requests_[0].body, changes(2, 2));
  EXPECT_EQ(requests_[1].body + requests_[2].body, "");
  EXPECT_EQ(running().size(), 3U);
}

TEST_P(CustomSharing, WhenTheFactsLapseEachGoesOnAlone) {
  share_three();
  known().note_lapse(Kind::kDefinition);
  pass(6s);
  EXPECT_EQ(running().size(), 3U);
  EXPECT_TRUE(std::ranges::all_of(requests_, &Request::is_open));
}

}  // namespace
}  // namespace kubefront::pipeline
