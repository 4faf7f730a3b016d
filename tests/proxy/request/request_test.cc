#include <gtest/gtest.h>

#include <set>

#include "proxy/request/audit_id.h"
#include "proxy/request/bearer_token.h"
#include "proxy/request/reserved_headers.h"
#include "proxy/request/token_table.h"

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

Principal principal_for(std::string_view token) {
  return {
      .kind = Principal::Kind::kToken, .claim = claim_of(token), .credential = tls::sha256(token)};
}

TEST(TokenTable, StaysBoundedAndKeepsALargeClustersPodsAndWhatIsInUse) {
  TokenTable tokens;
  const UserPtr user = make_account("system:serviceaccount:monitoring:agent");
  const auto is_named = [&tokens](size_t token) {
    Principal principal = principal_for(std::to_string(token));
    tokens.recall(principal);
    return principal.user != nullptr;
  };
  for (size_t i = 0; i < 100'000; ++i) {
    Principal principal = principal_for(std::to_string(i));
    tokens.note_review(principal, {user, Naming::kNamed});
    if (i % 1000 == 0) {
      ASSERT_TRUE(is_named(0));
    }
  }
  EXPECT_LT(tokens.size(), 70'000U);
  EXPECT_FALSE(is_named(1));
  EXPECT_TRUE(is_named(80'000));

  for (const TimePoint now : {TimePoint(1h), TimePoint(2h)}) tokens.expire(now);
  EXPECT_EQ(tokens.size(), 0U);
}

TEST(TokenTable, NamesAnAccountOnlyOnceItIsAcceptedAndItsSignerIsKnown) {
  const std::string start = ".eyJzdWIiOiJzeXN0ZW06c2VydmljZWFjY291bnQ6YTpiIn0.";
  TokenTable tokens;
  Principal first = principal_for("e30" + start + "1");
  Principal second = principal_for("e30" + start + "2");
  Principal forged = principal_for("e30" + start + "3");
  Principal other_key = principal_for("eyJraWQiOiIyIn0" + start + "4");
  for (Principal* each : {&first, &second, &other_key}) tokens.note_accepted(*each);
  EXPECT_EQ(first.payer().party, second.payer().party);
  EXPECT_NE(first.payer().member, second.payer().member);

  tokens.note_review(first, {make_account("system:serviceaccount:a:b"), Naming::kNamed});
  for (Principal* each : {&second, &forged, &other_key}) tokens.recall(*each);
  EXPECT_EQ(second.name(), "system:serviceaccount:a:b");
  EXPECT_EQ(forged.name(), "(token)");
  EXPECT_NE(other_key.payer().party, first.payer().party);

  tokens.forget(principal_for("e30" + start + "2"));
  EXPECT_FALSE(second.is_accepted_token());
}

TEST(BearerToken, IsTheOneThatTheApiserverTriesFirst) {
  using Fields = std::vector<std::pair<std::string, std::string>>;
  const auto token_of = [](const Fields& fields, bool upgrade = false) {
    http::Head head;
    head.upgrade = upgrade;
    for (const auto& [name, value] : fields) head.add(name, value);
    if (upgrade) head.add("upgrade", "websocket");
    return bearer_token_of(head).value_or("(unsure)");
  };
  EXPECT_EQ(token_of({{"authorization", "bEaReR a b"}}), "a");
  EXPECT_EQ(token_of({{"authorization", "Bearer a"}, {"authorization", "Bearer b"}}), "a");
  EXPECT_EQ(token_of({{"authorization", "Basic a"}, {"authorization", "Bearer b"}}), "");
  EXPECT_EQ(token_of({{"authorization", "Bearer  a"}}), "");

  const std::string offer = "v5.channel.k8s.io, base64url.bearer.authorization.k8s.io.";
  EXPECT_EQ(token_of({{"sec-websocket-protocol", offer + "Pz8-fg"}}, true), "?\?>~");
  EXPECT_EQ(token_of({{"sec-websocket-protocol", offer + "Pz8-fg"}}), "");
  EXPECT_EQ(token_of({{"sec-websocket-protocol", offer + "YQ0KYjog"}}, true), "(unsure)")
      << "a\\r\\nb: ";
  EXPECT_EQ(token_of({{"sec-websocket-protocol", offer + "YQo"}}, true), "a") << "a\\n";
  EXPECT_EQ(
      token_of({{"authorization", "Bearer b"}, {"sec-websocket-protocol", offer + "YQ"}}, true),
      "(unsure)");
  EXPECT_EQ(token_of({{"authorization", "\u0085bearer a\u00a0"}}), "a");
  EXPECT_EQ(token_of({{"authorization", "Bearer a\u00a0 b"}}), "(unsure)");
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
