#include "proxy/admin/ledger.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "proxy/admin/rule_json.h"

namespace kubefront::admin {
namespace {

constexpr int64_t kStart = 1'800'000'000'000;
constexpr int64_t kMinute = 60'000;

CommandRule block_of(const std::string& user, int64_t expires = 0) {
  config::Match match;
  match.add(config::MatchKey::kUser, user);
  return {command_rule(match, std::nullopt), "root", kStart / 1000, expires};
}

std::set<std::string> in_force(const Ledger& ledger) {
  std::set<std::string> names;
  for (const CommandRule& each : ledger.rules()) names.insert(each.rule.name);
  for (const Ledger::Drain& each : ledger.drains()) names.insert(each.address);
  return names;
}

// Copies with clocks of their own, and commands on a few entries.
class Copies {
 public:
  explicit Copies(unsigned seed) : random_(seed) {
    for (int64_t& skew : skews_) skew = (static_cast<int64_t>(pick(21)) - 10) * kMinute;
  }

  size_t pick(size_t count) { return random_() % count; }

  void command(size_t at, int64_t time_passed) {
    now_ += time_passed;
    const int64_t clock = now_ + skews_[at];
    const std::string subject = std::to_string(pick(2));
    const bool is_set = pick(2) == 0;
    const bool is_rule = pick(2) == 0;
    const CommandRule rule = block_of(subject);
    if (is_rule) {
      is_set ? ledgers_[at].set_rule(rule, clock) : ledgers_[at].remove_rule(rule.rule.name, clock);
    } else {
      is_set ? ledgers_[at].drain(subject, false, clock) : ledgers_[at].undrain(subject, clock);
    }
    const std::string name = is_rule ? rule.rule.name : subject;
    is_set ? void(asked_.insert(name)) : void(asked_.erase(name));
  }

  // The receiver misjudges the sender's clock by up to `error`. True if they differed.
  bool send(size_t from, size_t to, size_t error) {
    const int64_t shift = skews_[to] - skews_[from] + static_cast<int64_t>(pick(error + 1));
    return !ledgers_[to].merge(Ledger::from_json(ledgers_[from].to_json(), shift)).empty();
  }

  bool settle(size_t error) {
    for (int round = 0; round < 10; ++round) {
      bool differed = false;
      for (size_t i = 0; i < kCount * kCount; ++i) differed |= send(i / kCount, i % kCount, error);
      if (!differed) return true;
    }
    return false;
  }

  // Its changes have reached another copy first.
  void wipe(size_t at) {
    send(at, (at + 1) % kCount, 0);
    ledgers_[at] = {};
  }

  std::set<std::string> state(size_t at) const { return in_force(ledgers_[at]); }
  const std::set<std::string>& asked() const { return asked_; }

  static constexpr size_t kCount = 4;

 private:
  std::mt19937 random_;
  std::array<Ledger, kCount> ledgers_;
  std::array<int64_t, kCount> skews_{};
  std::set<std::string> asked_;
  int64_t now_ = kStart;
};

TEST(Ledger, EveryCopyEndsWithTheLatestCommandsWhateverTheClocksSay) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Copies copies(seed);
    for (int step = 0; step < 80; ++step) {
      const size_t at = copies.pick(Copies::kCount);
      const size_t action = copies.pick(10);
      if (action < 5) copies.command(at, 1000);
      if (action >= 5) copies.send(at, copies.pick(Copies::kCount), 20);
      if (action == 9) copies.wipe(at);
    }
    ASSERT_TRUE(copies.settle(20)) << seed;
    for (size_t at = 0; at < Copies::kCount; ++at)
      ASSERT_EQ(copies.state(at), copies.asked()) << seed;
  }
}

TEST(Ledger, CommandsTooCloseToOrderStillEndInOneState) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Copies copies(seed);
    for (int step = 0; step < 60; ++step) {
      copies.command(copies.pick(Copies::kCount), 1);
      copies.send(copies.pick(Copies::kCount), copies.pick(Copies::kCount), 500);
    }
    ASSERT_TRUE(copies.settle(500)) << seed;
    for (size_t at = 1; at < Copies::kCount; ++at)
      ASSERT_EQ(copies.state(at), copies.state(0)) << seed;
  }
}

TEST(Ledger, ARemovalBeatsWhatItRemovedEvenAfterTheClockWasSetBack) {
  Ledger here;
  here.set_rule(block_of("eve"), kStart);
  Ledger away = here;
  here.remove_rule(block_of("eve").rule.name, kStart - 60 * kMinute);
  here.merge(away);
  away.merge(here);
  EXPECT_TRUE(here.rules().empty() && away.rules().empty());
}

TEST(Ledger, ARuleEndsAtTheSameMomentOnAnotherClockAndStaysEnded) {
  Ledger theirs;
  theirs.set_rule(block_of("eve", kStart / 1000 + 60), kStart);
  Ledger ours = Ledger::from_json(theirs.to_json(), 5 * kMinute);
  EXPECT_TRUE(ours.expire(kStart + 6 * kMinute - 1).empty());
  EXPECT_EQ(ours.expire(kStart + 6 * kMinute).size(), 1U);
  EXPECT_TRUE(ours.merge(theirs).empty());
  EXPECT_TRUE(ours.rules().empty());
}

TEST(Ledger, KeepsEveryRuleButOnlyTheLatestRemovals) {
  Ledger ledger;
  ledger.set_rule(block_of("eve"), kStart);
  for (size_t i = 0; i < Ledger::kRemovalsKept + 5; ++i)
    ledger.undrain(std::to_string(i), kStart + 1 + static_cast<int64_t>(i));
  EXPECT_EQ(ledger.to_json().at("changes").size(), Ledger::kRemovalsKept + 1);
  EXPECT_EQ(ledger.rules().size(), 1U);
  EXPECT_EQ(Ledger::from_json(ledger.to_json()), ledger);
}

}  // namespace
}  // namespace kubefront::admin
