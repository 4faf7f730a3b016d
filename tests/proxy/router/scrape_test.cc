#include "proxy/router/scrape.h"

#include <gtest/gtest.h>

namespace kubefront::router {
namespace {

TEST(Scrape, KeepsEachFamilyTogetherAndLabelsItsSamples) {
  const std::string page =
      "# HELP x Of x.\n# TYPE x gauge\nx 1\n# HELP y Of y.\n# TYPE y counter\ny{a=\"b c\"} 2\n";
  const std::string merged = merge_metrics(
      {}, {{"one", page}, {"down", std::nullopt}, {"t\"wo", page + "y{a=\"cut short"}});
  EXPECT_TRUE(merged.ends_with(R"(# HELP x Of x.
# TYPE x gauge
x{cluster="one"} 1
x{cluster="t\"wo"} 1
# HELP y Of y.
# TYPE y counter
y{cluster="one",a="b c"} 2
y{cluster="t\"wo",a="b c"} 2
)")) << merged;
  EXPECT_NE(merged.find("kubefront_router_cluster_up{cluster=\"down\"} 0\n"), std::string::npos);
}

}  // namespace
}  // namespace kubefront::router
