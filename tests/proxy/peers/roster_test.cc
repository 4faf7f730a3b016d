#include "proxy/peers/roster.h"

#include <gtest/gtest.h>

namespace kubefront::peers {
namespace {

using Strings = std::vector<std::string>;

class RosterTest : public testing::Test {
 protected:
  Strings missing(const Roster::Ids& linked = {}) {
    roster_.expire(linked, now_);
    Strings addresses;
    for (const Instance& each : roster_.missing(linked)) addresses.push_back(each.address);
    return addresses;
  }

  Roster roster_;
  TimePoint now_{1h};
};

TEST_F(RosterTest, ANameStandsForAllItsAddressesButNotForAFamilyThatNobodyUses) {
  roster_.configure({{"lb", 1}});
  EXPECT_TRUE(roster_.awaits_lookup());
  EXPECT_EQ(missing(), Strings{"lb:1"});
  roster_.note_lookup("lb", {"10.0.0.1", "10.0.0.2", "fd00::1"});
  EXPECT_EQ(missing(), (Strings{"10.0.0.1:1", "10.0.0.2:1", "[fd00::1]:1"}));
  roster_.note_link({"10.0.0.1", 1}, "a", "lb1", now_);
  EXPECT_EQ(missing({"a"}), Strings{"10.0.0.2:1"});
}

TEST_F(RosterTest, OnlyAnInstanceThatNobodyNamesIsForgotten) {
  roster_.configure({{"10.0.0.1", 1}});
  roster_.note_link({"10.0.0.1", 1}, "a", "", now_);
  roster_.note_link({"10.0.0.2", 1}, "b", "", now_);
  EXPECT_EQ(roster_.learnt(now_), Strings{"10.0.0.2:1"});
  now_ += Roster::kMemory - 1s;
  EXPECT_EQ(missing(), (Strings{"10.0.0.1:1", "10.0.0.2:1"}));
  now_ += 1s;
  EXPECT_EQ(missing(), Strings{"10.0.0.1:1"});
  roster_.configure({});
  EXPECT_EQ(missing(), Strings{});
}

TEST_F(RosterTest, AnInstanceWithTwoAddressesIsOneEvenAfterItsRestart) {
  roster_.configure({{"10.0.0.1", 1}});
  roster_.note_link({"10.0.0.1", 1}, "a", "", now_);
  roster_.note_link({"192.0.2.1", 1}, "a", "", now_);
  EXPECT_EQ(roster_.learnt(now_), Strings{});
  EXPECT_EQ(missing(), Strings{"10.0.0.1:1"});
  roster_.note_link({"10.0.0.1", 1}, "restarted", "", now_);
  EXPECT_EQ(missing({"restarted"}), Strings{});
}

}  // namespace
}  // namespace kubefront::peers
