#include <gtest/gtest.h>

#include <random>
#include <set>
#include <string>

#include "proxy/base/byte_queue.h"
#include "proxy/base/fair_share.h"
#include "proxy/base/owner_set.h"
#include "proxy/base/rate_limiter.h"

namespace kubefront {
namespace {

std::string content(const ByteQueue& queue) {
  std::string all;
  queue.for_each_piece([&](std::string_view piece) { all.append(piece); });
  return all;
}

TEST(ByteQueue, BehavesLikeAStringAndHoldsNothingWhenEmpty) {
  std::mt19937 random(7);
  MemoryAccount account;
  MemoryAccount other_account;
  ByteQueue queue(&account);
  std::string model;
  for (int step = 0; step < 2000; ++step) {
    const std::string bytes(random() % (step % 9 == 0 ? 40000 : 900), static_cast<char>(step));
    if (step % 3 == 0) {
      const size_t count = random() % (model.size() + 1);
      queue.consume(count);
      model.erase(0, count);
    } else if (step % 3 == 1) {
      queue.append(bytes);
      model += bytes;
    } else {
      ByteQueue other(&other_account);
      other.append(bytes);
      queue.splice(other);
      model += bytes;
      ASSERT_TRUE(other.empty());
    }
    ASSERT_EQ(queue.size(), model.size());
    ASSERT_EQ(content(queue), model);
    ASSERT_GE(account.held(), model.size());
    ASSERT_EQ(other_account.held(), 0U);
  }
  queue.clear();
  EXPECT_EQ(account.held(), 0U);
}

TEST(OwnerSet, AVisitMissesNobodyWhileMembersLeave) {
  struct Member : SetMember {
    int number = 0;
  };
  OwnerSet<Member> members;
  for (int number = 0; number < 20; ++number)
    members.add(std::make_unique<Member>()).number = number;
  std::set<int> seen;
  members.visit_each([&](Member& member) {
    seen.insert(member.number);
    if (member.number % 2 == 0) members.take(member);
  });
  EXPECT_EQ(seen.size(), 20U);
  EXPECT_EQ(members.size(), 10U);
}

TEST(RateLimiter, AllowsABurstAndThenItsRate) {
  RateLimiter limiter;
  const auto take_all = [&](TimePoint now) {
    int taken = 0;
    while (limiter.take(now, {10, 30})) ++taken;
    return taken;
  };
  EXPECT_EQ(take_all(TimePoint{}), 30);
  EXPECT_EQ(take_all(TimePoint{} + 500ms), 5);
  EXPECT_EQ(limiter.next_turn(TimePoint{} + 500ms, {10, 30}), TimePoint{} + 600ms);
  EXPECT_EQ(take_all(TimePoint{} + 1h), 30);
}

TEST(FairShare, GivesAMemberHalfAndAPartyThreeQuarters) {
  FairShare share;
  const auto take_all = [&](const Payer& payer) {
    int taken = 0;
    for (; share.has_room(payer, 100); ++taken) share.add(payer, 1);
    return taken;
  };
  EXPECT_EQ(take_all({1, 1}), 50);
  EXPECT_EQ(take_all({1, 2}), 25);
  EXPECT_EQ(take_all({1, 3}), 0);
  EXPECT_EQ(take_all({2, 1}), 13);
  share.add({1, 1}, -50);
  EXPECT_GT(take_all({1, 3}), 0);
}

}  // namespace
}  // namespace kubefront
