#include <gtest/gtest.h>

#include <set>

#include "proxy/request/audit_id.h"
#include "proxy/request/bearer_token.h"
#include "proxy/request/reserved_headers.h"
#include "proxy/request/token_cache.h"
#include "proxy/request/token_names.h"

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
  for (uint64_t other = 1; other <= 70000; ++other) {
    tokens.insert(tls::sha256(std::to_string(other)));
    if (other % 1000 == 0) {
      ASSERT_TRUE(tokens.contains(busy));
    }
  }
  EXPECT_FALSE(tokens.contains(idle));
  tokens.erase(busy);
  EXPECT_FALSE(tokens.contains(busy));
}

TEST(TokenCache, KeepsTheTokensOfALargeClustersPods) {
  constexpr int kPods = 20000;
  TokenCache tokens;
  for (int pod = 0; pod < kPods; ++pod) tokens.insert(tls::sha256(std::to_string(pod)));
  for (int turn = 0; turn < 3 * kPods; ++turn) {
    ASSERT_TRUE(tokens.contains(tls::sha256(std::to_string(turn % kPods)))) << turn;
  }
}

TEST(TokenNames, StayBoundedAndKeepWhatIsInUse) {
  TokenNames names;
  const auto user = std::make_shared<User>("system:serviceaccount:monitoring:agent",
                                           std::vector<std::string>{"system:authenticated"});
  const auto is_named = [&names](std::string_view token) {
    Principal principal{.kind = Principal::Kind::kToken, .token = tls::sha256(token)};
    names.resolve(principal);
    return principal.user != nullptr;
  };
  for (size_t i = 0; i < 150'000; ++i) {
    names.end_review(tls::sha256(std::to_string(i)), user, kLongAgo);
    if (i % 1000 == 0) {
      ASSERT_TRUE(is_named("0"));
    }
  }
  EXPECT_LT(names.size(), 70'000U);
  EXPECT_FALSE(is_named("1"));
  EXPECT_TRUE(is_named("149999"));

  for (const TimePoint now : {TimePoint(1h), TimePoint(2h)}) names.expire(now);
  EXPECT_EQ(names.size(), 0U);
}

TEST(BearerToken, IsTheOneThatTheApiserverTriesFirst) {
  using Fields = std::vector<std::pair<std::string, std::string>>;
  const auto token_of = [](const Fields& fields, bool upgrade = false) {
    http::Head head;
    head.upgrade = upgrade;
    for (const auto& [name, value] : fields) head.add(name, value);
    return bearer_token_of(head);
  };
  EXPECT_EQ(token_of({{"authorization", "bEaReR a b"}}), "a");
  EXPECT_EQ(token_of({{"authorization", "Bearer a"}, {"authorization", "Bearer b"}}), "a");
  EXPECT_EQ(token_of({{"authorization", "Basic a"}, {"authorization", "Bearer b"}}), "");
  EXPECT_EQ(token_of({{"authorization", "Bearer  a"}}), "");

  const std::string offer = "v5.channel.k8s.io, base64url.bearer.authorization.k8s.io.";
  EXPECT_EQ(token_of({{"sec-websocket-protocol", offer + "Pz8-fg"}}, true), "?\?>~");
  EXPECT_EQ(token_of({{"sec-websocket-protocol", offer + "Pz8-fg"}}), "");
  EXPECT_EQ(token_of({{"sec-websocket-protocol", offer + "YQ0KYjog"}}, true), "") << "a\\r\\nb: ";
}

TEST(BearerToken, AClaimIsNeverASecret) {
  EXPECT_EQ(claim_of("e30.eyJzdWIiOiJib2IifQ.c2ln").user, "bob");
  EXPECT_EQ(claim_of("e30.eyJzdWIiOiIxIiwiZW1haWwiOiJhQGIifQ.c2ln").user, "a@b");
  EXPECT_EQ(claim_of("abcdef.0123456789abcdef").user, "system:bootstrap:abcdef");
  for (const char* token : {"opaque", "a.b", "e30.W10.c2ln", "e30.eyJzdWIiOjF9.c2ln", "e30.!.c2ln",
                            "e30..c2ln", "abcdef.short"}) {
    EXPECT_EQ(claim_of(token).user, "") << token;
  }
}

TEST(AuditIds, AreDistinctUuidsAndLeaveTheClientsOwn) {
  const auto id_for = [](AuditIds& ids, const char* own) {
    http::Head head;
    if (own != nullptr) head.add("audit-id", own);
    ids.add_if_missing(head);
    return std::string(head.get(http::Name::kAuditId));
  };
  std::array<AuditIds, 2> workers;
  std::set<std::string> seen;
  for (size_t i = 0; i < 1000; ++i) seen.insert(id_for(workers[i % 2], i % 3 == 0 ? "" : nullptr));
  EXPECT_EQ(seen.size(), 1000U);
  EXPECT_EQ(seen.begin()->size(), 36U);
  EXPECT_EQ(seen.begin()->find_first_not_of("0123456789abcdef-"), std::string::npos);
  EXPECT_EQ(id_for(workers[0], "mine"), "mine");
}

}  // namespace
}  // namespace kubefront::request
