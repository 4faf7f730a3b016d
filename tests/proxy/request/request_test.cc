#include <gtest/gtest.h>

#include "proxy/request/reserved_headers.h"
#include "proxy/request/token_cache.h"

namespace kubefront::request {
namespace {

TEST(ReservedHeaders, CoverEverySpellingAndTheDefaultsBesideCustomNames) {
  const ReservedHeaders reserved(
      {.user = "x-who", .extra_prefix = "x_more-", .strip = {"x-a", "y-*"}});
  for (const char* name :
       {"x-remote-user", "x_remote_group", "x-remote_anything", "x-forwarded-for", "x_real_ip",
        "x-who", "x_who", "x-more-scopes", "x-a", "y-", "y_z"}) {
    EXPECT_TRUE(reserved.contains(name)) << name;
  }
  for (const char* name : {"x-remote", "x-whom", "x-ab", "y", "impersonate-user", "audit-id", ""}) {
    EXPECT_FALSE(reserved.contains(name)) << name;
  }
}

TEST(TokenCache, ATokenInUseOutlivesAFloodOfOthers) {
  TokenCache tokens;
  const tls::Sha256 busy = tls::sha256("Bearer busy");
  const tls::Sha256 idle = tls::sha256("Bearer idle");
  tokens.insert(busy);
  tokens.insert(idle);
  for (uint64_t other = 1; other <= 40000; ++other) {
    tokens.insert(tls::sha256(std::to_string(other)));
    if (other % 1000 == 0) {
      ASSERT_TRUE(tokens.contains(busy));
    }
  }
  EXPECT_FALSE(tokens.contains(idle));
  tokens.erase(busy);
  EXPECT_FALSE(tokens.contains(busy));
}

}  // namespace
}  // namespace kubefront::request
