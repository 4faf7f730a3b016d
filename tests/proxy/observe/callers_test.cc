#include <gtest/gtest.h>

#include "proxy/base/log.h"
#include "proxy/observe/caller_table.h"
#include "proxy/observe/client_certificates.h"

namespace kubefront::observe {
namespace {

using request::Principal;

Source source_of(const std::string& user, const std::string& address = "10.0.0.1") {
  return {.principal = std::make_shared<Principal>(
              Principal{{std::make_shared<request::User>(user, std::vector<std::string>())},
                        Principal::Kind::kCertificate}),
          .address = address,
          .agent = "agent of " + user,
          .resource = "pods",
          .verb = kube::Verb::kList};
}

TEST(CallerTable, FindsWhoeverLeadsInAnyMeasureAmongAHundredThousand) {
  CallerTable table;
  const TimePoint now(1h);
  for (size_t i = 0; i < 100'000; ++i) {
    table.add(source_of(std::to_string(i), std::to_string(i)), {.requests = 1}, now);
    if (i % 100 != 0) continue;
    table.add(source_of("busy"), {.requests = 5}, now);
    table.add(source_of("large"), {.bytes = 1 << 20}, now);
    if (i >= 50'000) table.add(source_of("late and slow"), {.apiserver_time = 1s}, now);
  }
  const CallerSnapshot snapshot = table.snapshot(Grouping::kUser, now);
  std::map<std::string_view, Traffic> users;
  for (const auto& caller : snapshot.callers()) {
    users[SourceKeys::name_in(caller.key).user] = caller.row->total;
  }
  EXPECT_EQ(users.size(), 512U);
  EXPECT_NEAR(users["busy"].requests, 4950, 50);
  EXPECT_EQ(users["large"].bytes, 1000U << 20);
  EXPECT_EQ(users["late and slow"].apiserver_time, 500s);
  EXPECT_EQ(table.busiest_users(1, now).at(0).user, "busy");
  EXPECT_EQ(table.snapshot(Grouping::kAddress, now).callers().size(), 512U);
}

TEST(CallerTable, NoNameCanPassForAnother) {
  Source claimed = source_of("");
  *claimed.principal = {.kind = Principal::Kind::kToken, .claim = {"a?b"}};
  CallerTable table;
  const TimePoint now(1h);
  table.add(claimed, {.requests = 2}, now);
  for (const char* user : {"a?b", "(token)?a?b", "?(token)?a?b"}) {
    table.add(source_of(user), {.requests = 1}, now);
  }
  const auto users = table.busiest_users(9, now);
  ASSERT_EQ(users.size(), 4U);
  EXPECT_EQ(users[0].user, "(token)");
  EXPECT_EQ(users[0].claim, "a?b");
  EXPECT_EQ(users[1].claim + users[2].claim + users[3].claim, "");
}

request::PresentedCertificate certificate(const std::string& subject, int64_t not_after,
                                          std::optional<tls::Rejection> fault = {}) {
  return {tls::sha256(subject), subject, {0, not_after}, fault};
}

TEST(CallerTable, ARowNamesOnlyTheAddressesOfItsRateUnlessItIsIdle) {
  CallerTable table;
  TimePoint now(1h);
  const auto addresses = [&] {
    const CallerSnapshot snapshot = table.snapshot(Grouping::kUser, now);
    std::vector<std::string> keys;
    for (const auto& entry : snapshot.callers()
                                 .at(0)
                                 .row->breakdowns[static_cast<size_t>(Grouping::kAddress)]
                                 .entries())
      keys.emplace_back(entry.key);
    return keys;
  };
  table.add(source_of("alice", "old"), {.requests = 10'000}, now);
  for (const TimePoint end = now + 11s; now < end; now += 1s)
    table.add(source_of("alice", "new"), {.requests = 1}, now);
  EXPECT_EQ(addresses(), std::vector<std::string>{"new"});
  now += 1min;
  EXPECT_EQ(addresses(), std::vector<std::string>{"new"});
}

TEST(ClientCertificates, StrangersNeitherDisplaceNorOutrankTheClustersOwn) {
  log::configure({.level = log::Level::kError});
  ClientCertificates seen;
  seen.note(certificate("later", 3000), "a", 1000);
  seen.note(certificate("expired", 900), "b", 1000);
  for (int i = 0; i < 20'000; ++i) {
    seen.note(certificate(std::to_string(i), 1, tls::Rejection::kUnknownAuthority), "c", 1000);
  }
  const std::vector<SeenCertificate> listed = seen.list(1'000'000);
  EXPECT_LE(listed.size(), 258U);
  EXPECT_EQ(listed.at(0).subject, "expired");
  EXPECT_EQ(listed.at(0).rejection, tls::Rejection::kExpired);
  EXPECT_EQ(listed.at(1).subject, "later");
  EXPECT_EQ(listed.at(1).rejection, std::nullopt);
  ASSERT_EQ(seen.list(1).size(), 2U);
  EXPECT_NE(seen.list(1).front().rejection.has_value(), seen.list(1).back().rejection.has_value());
}

TEST(CertificateStats, StrangersCannotFireTheExpiryAlert) {
  CertificateStats stats;
  stats.count(certificate("", 1000 + 1800), 1000);
  stats.count(certificate("", 1000 + 1801), 1000);
  stats.count(certificate("", 999), 1000);
  stats.count(certificate("", 1001, tls::Rejection::kUnknownAuthority), 1000);
  EXPECT_EQ(stats.by_time_left, (decltype(stats.by_time_left){1, 1, 1}));
}

}  // namespace
}  // namespace kubefront::observe
