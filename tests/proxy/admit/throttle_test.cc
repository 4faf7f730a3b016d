#include "proxy/admit/throttle.h"

#include <gtest/gtest.h>

namespace kubefront::admit {
namespace {

// Two instances under one throttle of 10 a second. Gives the rates at which they serve these
// demands, over ten seconds and after as many to adjust.
class TwoInstances : public testing::Test {
 protected:
  std::array<double, 2> serve(std::array<int, 2> per_second,
                              std::array<uint64_t, 2> keys = {1, 1}) {
    constexpr int kStepsInASecond = 100;
    std::array<double, 2> served{};
    for (int step = 0; step < 20 * kStepsInASecond; ++step) {
      now_ += 10ms;
      for (size_t i = 0; i < 2; ++i) {
        if (step % 50 == 0) {
          const Throttle::Demand other = throttles_[1 - i].demand(now_);
          throttles_[i].share_rate_with({&other});
        }
        const bool asks = per_second[i] > 0 && step % (kStepsInASecond / per_second[i]) == 0;
        if (asks && throttles_[i].book_turn(keys[i], now_, now_ + 1s) &&
            step >= 10 * kStepsInASecond)
          served[i] += 0.1;
      }
    }
    return served;
  }

 private:
  std::array<Throttle, 2> throttles_{Throttle({.rate = 10}), Throttle({.rate = 10})};
  TimePoint now_{1h};
};

TEST_F(TwoInstances, TheRateIsWholeWhereTheTrafficIsAndFollowsIt) {
  EXPECT_NEAR(serve({100, 0})[0], 10, 0.2);
  EXPECT_NEAR(serve({0, 100})[1], 10, 0.2);
}

TEST_F(TwoInstances, FloodsShareItAndALightCallerLosesNothing) {
  for (const double each : serve({100, 20})) EXPECT_NEAR(each, 5, 0.2);
  const auto [flood, light] = serve({100, 2});
  EXPECT_NEAR(light, 2, 0.1);
  EXPECT_NEAR(flood, 8, 0.6);
}

TEST_F(TwoInstances, EachKeyHasARateOfItsOwn) {
  for (const double each : serve({100, 100}, {1, 2})) EXPECT_NEAR(each, 10, 0.2);
}

}  // namespace
}  // namespace kubefront::admit
