#include "proxy/upstream/balancer.h"

#include <gtest/gtest.h>

#include <deque>

namespace kubefront::upstream {
namespace {

using Counts = std::array<int, 3>;

struct Job final : Claim {
  void on_eviction(observe::MoveReason reason) override { evicted_for = reason; }

  std::optional<observe::MoveReason> evicted_for;
};

// The loop never turns, so the clock stands still.
class BalancerTest : public testing::Test {
 protected:
  BalancerTest() {
    for (uint16_t port = 1; port <= 3; ++port) {
      roster_.backends.push_back(
          {.backend = std::make_shared<Backend>(net::Address({"127.0.0.1", port})),
           .usable = true});
    }
    balancer_.update(roster_);
  }
  ~BalancerTest() override {
    jobs_.clear();
    loop_.finish_turn();
  }

  Counts spread(int picks, const Wish& wish = {}, bool stay = false) {
    Counts counts{};
    for (int i = 0; i < picks; ++i) {
      Pool* pool = balancer_.pick(wish);
      ++counts.at(pool->slot());
      if (stay) jobs_.emplace_back().claim(*pool, wish.work);
    }
    return counts;
  }
  Pool& pool(unsigned slot) { return *balancer_.pick({.preferred = slot}); }

  net::Loop loop_;
  config::Config config_;
  Environment environment_{loop_, config_, nullptr};
  observe::Stats stats_;
  Balancer balancer_{environment_, stats_};
  Roster roster_;
  std::deque<Job> jobs_;
};

TEST_F(BalancerTest, WatchesAreCountedApartFromRequests) {
  EXPECT_EQ(spread(30, {.work = Work::kWatch, .preferred = 0}, true), (Counts{30, 0, 0}));
  EXPECT_EQ(spread(900), (Counts{300, 300, 300}));
  EXPECT_EQ(spread(60, {.work = Work::kWatch}, true), (Counts{0, 30, 30}));
}

TEST_F(BalancerTest, TroubleIsAvoidedUnlessNothingElseIsLeft) {
  pool(0).note_trouble();
  EXPECT_EQ(spread(10), (Counts{0, 5, 5}));
  EXPECT_EQ(spread(10, {.tried = 0b110}), (Counts{10, 0, 0}));
  EXPECT_EQ(balancer_.pick({.tried = 0b111}), nullptr);
}

TEST_F(BalancerTest, AReturningBackendGetsLittleAlthoughItHasNoWatches) {
  spread(200, {.work = Work::kWatch, .tried = 0b001}, true);
  roster_.backends[0].returned_at = loop_.now();
  balancer_.update(roster_);
  EXPECT_NEAR(spread(100, {.work = Work::kWatch}, true)[0], 10, 1);
}

TEST_F(BalancerTest, SlowAndThrottlingBackendsGetLessButOneHugeListChangesNothing) {
  pool(0).reputation().note_response(30s, false);
  EXPECT_EQ(spread(300), (Counts{100, 100, 100}));
  for (int i = 0; i < 20; ++i) {
    pool(0).reputation().note_response(500ms, false);
    pool(1).reputation().note_response(1ms, true);
  }
  const Counts counts = spread(300);
  EXPECT_GT(counts[2], 250);
  EXPECT_GT(counts[0], 0);
  EXPECT_GT(counts[1], 0);
}

TEST_F(BalancerTest, AWatchGoesWhereItsHistoryIs) {
  roster_.backends[0].restarted_at = loop_.now() - 10s;
  roster_.backends[1].restarted_at = loop_.now() - 20s;
  balancer_.update(roster_);
  const TimePoint position = loop_.now() - 15s;
  EXPECT_EQ(spread(10, {.history_since = position}), (Counts{0, 5, 5}));
  EXPECT_EQ(spread(10, {.tried = 0b100, .history_since = position - 1h}), (Counts{0, 10, 0}));
  EXPECT_EQ(balancer_.history_elsewhere(pool(2)), loop_.now() - 20s);
  EXPECT_EQ(balancer_.history_elsewhere(pool(0)), std::nullopt);
}

TEST_F(BalancerTest, ARemovedBackendStaysUntilItsWorkHasLeft) {
  spread(1, {.preferred = 2}, true);
  roster_.backends.pop_back();
  balancer_.update(roster_);
  balancer_.sweep();
  EXPECT_EQ(jobs_.front().evicted_for, observe::MoveReason::kRemoved);
  EXPECT_EQ(spread(10), (Counts{5, 5, 0}));
  EXPECT_EQ(stats_.backends.size(), 3U);
  jobs_.clear();
  balancer_.sweep();
  EXPECT_EQ(stats_.backends.size(), 2U);
}

}  // namespace
}  // namespace kubefront::upstream
