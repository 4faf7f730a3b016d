#include "proxy/route/cluster_view.h"

#include <gtest/gtest.h>

#include <deque>
#include <thread>

#include "tests/proxy/fakes.h"

namespace kubefront::route {
namespace {

using namespace upstream;
using Counts = std::array<int, 3>;

struct Job final : ActiveRequest {
  void on_eviction(MoveReason reason) override { evicted_for = reason; }

  std::optional<MoveReason> evicted_for;
};

class BalancerTest : public testing::Test {
 protected:
  BalancerTest() {
    for (uint16_t port = 1; port <= 3; ++port) {
      backends_.backends.push_back(
          {.backend = std::make_shared<Backend>(net::Address({"127.0.0.1", port})),
           .usable = true});
    }
    cluster_.update(backends_);
  }
  ~BalancerTest() override {
    jobs_.clear();
    clock_.loop().finish_turn();
  }

  Counts spread(int picks, const PickContext& context = {}, bool stay = false) {
    Counts counts{};
    for (int i = 0; i < picks; ++i) {
      Host* host = cluster_.pick(context);
      ++counts.at(host->slot());
      if (stay) jobs_.emplace_back().attach(*host, context.work);
    }
    return counts;
  }
  Host& host(unsigned slot) { return *cluster_.pick({.preferred = slot}); }

  fake::Clock clock_;
  config::Config config_;
  Connector connector_{clock_.loop(), config_};
  Shared shared_;
  ClusterView cluster_{connector_, shared_};
  BackendSet backends_;
  std::deque<Job> jobs_;
};

TEST_F(BalancerTest, WatchesAreCountedApartFromRequests) {
  EXPECT_EQ(spread(30, {.work = Work::kWatch, .preferred = 0}, true), (Counts{30, 0, 0}));
  EXPECT_EQ(spread(900), (Counts{300, 300, 300}));
  EXPECT_EQ(spread(60, {.work = Work::kWatch}, true), (Counts{0, 30, 30}));
}

TEST_F(BalancerTest, ItPicksOneWhileOtherWorkersChangeEveryWeight) {
  const std::jthread other_worker([this, now = clock_.now()](const std::stop_token& stop) {
    for (uint64_t party = 1; !stop.stop_requested(); ++party) {
      CommonWeight& weight = backends_.backends[party % 3].backend->weight;
      party / 3 % 12 == 0 ? weight.forget() : weight.note_response(party, 1ms, true, now);
    }
  });
  const Counts counts = spread(30'000);
  EXPECT_EQ(counts[0] + counts[1] + counts[2], 30'000);
}

TEST_F(BalancerTest, TroubleIsAvoidedUnlessNothingElseIsLeft) {
  host(0).note_trouble();
  EXPECT_EQ(spread(10), (Counts{0, 5, 5}));
  EXPECT_EQ(spread(10, {.tried = 0b110}), (Counts{10, 0, 0}));
  EXPECT_EQ(cluster_.pick({.tried = 0b111}), nullptr);
}

TEST_F(BalancerTest, AReturningBackendGetsLittleAlthoughItHasNoWatches) {
  spread(200, {.work = Work::kWatch, .tried = 0b001}, true);
  backends_.backends[0].returned_at = clock_.now();
  cluster_.update(backends_);
  EXPECT_NEAR(spread(100, {.work = Work::kWatch}, true)[0], 10, 1);
}

TEST_F(BalancerTest, SlowAndThrottlingBackendsGetLessButOneHugeListChangesNothing) {
  host(0).weight().note_response(1, 30s, false, clock_.now());
  EXPECT_EQ(spread(300), (Counts{100, 100, 100}));
  for (uint64_t client = 2; client < 22; ++client) {
    host(0).weight().note_response(client, 500ms, false, clock_.now());
    host(1).weight().note_response(client, 1ms, true, clock_.now());
  }
  const Counts counts = spread(300);
  EXPECT_GT(counts[2], 250);
  EXPECT_GT(counts[0], 0);
  EXPECT_GT(counts[1], 0);
}

TEST_F(BalancerTest, AWatchGoesWhereItsHistoryIs) {
  backends_.backends[0].restarted_at = clock_.now() - 10s;
  backends_.backends[1].restarted_at = clock_.now() - 20s;
  cluster_.update(backends_);
  const TimePoint position = clock_.now() - 15s;
  EXPECT_EQ(spread(10, {.history_since = position}), (Counts{0, 5, 5}));
  EXPECT_EQ(spread(10, {.tried = 0b100, .history_since = position - 1h}), (Counts{0, 10, 0}));
  EXPECT_EQ(cluster_.history_elsewhere(host(2)), clock_.now() - 20s);
  EXPECT_EQ(cluster_.history_elsewhere(host(0)), std::nullopt);
}

TEST_F(BalancerTest, ARemovedBackendStaysUntilItsWorkHasLeft) {
  spread(1, {.preferred = 2}, true);
  backends_.backends.pop_back();
  cluster_.update(backends_);
  cluster_.sweep();
  EXPECT_EQ(jobs_.front().evicted_for, MoveReason::kRemoved);
  EXPECT_EQ(spread(10), (Counts{5, 5, 0}));
  EXPECT_EQ(cluster_.hosts().size(), 3U);
  jobs_.clear();
  cluster_.sweep();
  EXPECT_EQ(cluster_.hosts().size(), 2U);
}

}  // namespace
}  // namespace kubefront::route
