#include <gtest/gtest.h>

#include "proxy/exchange/reserved_headers.h"
#include "proxy/exchange/token_proofs.h"

namespace kubefront::exchange {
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

TEST(TokenProofs, ATokenInUseOutlivesAFloodOfOthers) {
  TokenProofs proofs;
  const uint64_t busy = TokenProofs::hash("Bearer busy");
  const uint64_t idle = TokenProofs::hash("Bearer idle");
  proofs.prove(busy);
  proofs.prove(idle);
  for (uint64_t other = 1; other <= 40000; ++other) {
    proofs.prove(other);
    if (other % 1000 == 0) {
      ASSERT_TRUE(proofs.is_proven(busy));
    }
  }
  EXPECT_FALSE(proofs.is_proven(idle));
  proofs.forget(busy);
  EXPECT_FALSE(proofs.is_proven(busy));
}

}  // namespace
}  // namespace kubefront::exchange
