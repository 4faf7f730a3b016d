#include <gtest/gtest.h>

#include "proxy/pods/liveness.h"
#include "proxy/pods/request_timeout.h"
#include "proxy/pods/requirements.h"

// Real instances on a real apiserver are in tests/e2e/test_pods_listing.py.
namespace kubefront::pods {
namespace {

using Names = std::vector<std::string>;

const files::HostPort kA{"192.0.2.21", 6443};
const files::HostPort kB{"192.0.2.22", 6443};

class LivenessTest : public testing::Test {
 protected:
  // Only the instance "own" beats.
  void pass(int rounds, Duration each = Liveness::kInterval) {
    for (int round = 0; round < rounds; ++round) {
      claims_["own"] = {kA, std::to_string(++beats_)};
      liveness_.observe(claims_, {kA, kB}, now_ += each);
    }
  }

  Liveness liveness_;
  Claims claims_{{"other", {kB, "last"}}};
  TimePoint now_;
  int beats_ = 0;
};

TEST_F(LivenessTest, AnInstanceIsSilentAfterTenSecondsWithNoHeartbeat) {
  pass(5);
  EXPECT_EQ(liveness_.silent(), Addresses{});
  pass(1);
  EXPECT_EQ(liveness_.silent(), Addresses{kB});
  EXPECT_EQ(liveness_.abandoned(), Addresses{});
  EXPECT_EQ(liveness_.obsolete_claims({kA, kB}), Names{});
  EXPECT_EQ(liveness_.obsolete_claims({kA}), Names{"other"});
  claims_["other"].heartbeat = "earlier, by its clock";
  pass(1);
  EXPECT_EQ(liveness_.silent(), Addresses{});
}

TEST_F(LivenessTest, TimeInWhichOurOwnHeartbeatsFailOrStallHardlyCounts) {
  pass(5);
  liveness_.restart();
  pass(3, 1h);
  EXPECT_EQ(liveness_.silent(), Addresses{});
}

TEST_F(LivenessTest, ASharedAddressLivesWhileOneInstanceDoes) {
  claims_["other"].address = kA;
  pass(6);
  EXPECT_EQ(liveness_.silent(), Addresses{});
  EXPECT_EQ(liveness_.obsolete_claims({kA}), Names{"other"});
}

TEST_F(LivenessTest, AnAddressWithNoClaimGetsTimeForOne) {
  claims_.clear();
  pass(5);
  EXPECT_EQ(liveness_.abandoned(), Addresses{});
  pass(1);
  EXPECT_EQ(liveness_.abandoned(), Addresses{kB});
}

TEST(RequestTimeout, GrowsWhileRoundsAreSlowAndThenShrinksBack) {
  RequestTimeout timeout;
  timeout.note_round(5ms);
  EXPECT_EQ(timeout.value(), 2s);
  for (const auto expected : {4s, 8s, 16s, 16s}) {
    timeout.note_round(timeout.value());
    EXPECT_EQ(timeout.value(), expected);
  }
  timeout.note_round(5ms);
  EXPECT_EQ(timeout.value(), 14s);
  for (int round = 0; round < 9; ++round) timeout.note_round(5ms);
  EXPECT_EQ(timeout.value(), 2s);
}

TEST(Requirements, ATokenSaysWhenItLapses) {
  EXPECT_EQ(expiry_of({.token = "e30.eyJleHAiOjE4MDAwMDAwMDB9.c2ln"}), 1'800'000'000);
  for (const char* token : {"", "opaque", "e30.e30.c2ln", "e30.eyJleHAiOiJ4In0.c2ln"}) {
    EXPECT_EQ(expiry_of({.token = token}), 0) << token;
  }
}

}  // namespace
}  // namespace kubefront::pods
