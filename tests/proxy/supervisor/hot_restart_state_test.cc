#include "proxy/supervisor/hot_restart_state.h"

#include <gtest/gtest.h>

namespace kubefront::supervisor {
namespace {

using health::BackendState;

TEST(HotRestartState, CarriesReasonsOfAnyText) {
  HotRestartState sent{.was_ready = true, .drained = {"[fd00::1]:6443"}};
  sent.history.changes = {{7, "a", BackendState::kReady, BackendState::kDown, "x drained=y\n+%"}};
  sent.history.drains = {{"[fd00::1]:6443", 1, 2, 0}};
  const HotRestartState got = HotRestartState::from_text(sent.to_text());
  EXPECT_TRUE(got.was_ready);
  EXPECT_EQ(got.drained, sent.drained);
  EXPECT_EQ(got.history.changes.at(0).reason, sent.history.changes[0].reason);
  EXPECT_EQ(got.history.drains.at(0).finished, 2);
}

TEST(HotRestartState, AHistoryThatCannotBeReadCostsNothingElse) {
  for (const std::string history : {"{", "[]", R"({"backends":[{"state":99}]})"}) {
    const auto got = HotRestartState::from_text("history=" + history + " new ready drained=a:1");
    EXPECT_TRUE(got.was_ready);
    EXPECT_EQ(got.drained, std::vector<std::string>{"a:1"});
    EXPECT_TRUE(got.history.backends.empty());
  }
}

}  // namespace
}  // namespace kubefront::supervisor
