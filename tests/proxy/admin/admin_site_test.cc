#include <gtest/gtest.h>

#include "proxy/admin/admin_site.h"
#include "proxy/admin/drain.h"
#include "proxy/admin/metrics.h"

namespace kubefront::admin {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

Report two_backends() {
  Report report{.now = 1000, .started = 995, .mode = "terminate"};
  report.backends = {{.name = "cp1:6443", .address = "10.0.0.1:6443", .usable = true},
                     {.name = "cp2:6443", .address = "[fd00::2]:6443", .usable = true}};
  report.users = {{"alice", "", 1}};
  report.callers = std::make_shared<observe::CallerSnapshot>(
      observe::Grouping::kUser, observe::CallerRows(), kLongAgo, kLongAgo);
  return report;
}

TEST(Metrics, SumWorkersIntoCumulativeBuckets) {
  Report report = two_backends();
  observe::Stats worker;
  worker.backends["10.0.0.1:6443"].count_response(kube::Verb::kList, 200, 1ms);
  worker.backends["10.0.0.1:6443"].count_response(kube::Verb::kList, 418, 100s);
  worker.counts.add(config::kRefusals, config::Limit::kMalformed);
  report.stats.merge(worker);
  report.stats.merge(worker);
  const std::string text = render_metrics(report);
  for (const std::string line :
       {R"(requests_total{backend="10.0.0.1:6443",verb="list",code="200"} 2)",
        R"(requests_total{backend="10.0.0.1:6443",verb="list",code="4xx"} 2)",
        R"(request_duration_seconds_bucket{backend="10.0.0.1:6443",verb="list",le="0.001"} 2)",
        R"(request_duration_seconds_bucket{backend="10.0.0.1:6443",verb="list",le="60"} 2)",
        R"(request_duration_seconds_bucket{backend="10.0.0.1:6443",verb="list",le="+Inf"} 4)",
        R"(request_duration_seconds_sum{backend="10.0.0.1:6443",verb="list"} 200.002)",
        R"(refusals_total{limit="malformed"} 2)", "ready 1"}) {
    EXPECT_TRUE(has(text, "\nkubefront_" + line + "\n")) << line;
  }
  EXPECT_FALSE(has(text, "alice"));
}

TEST(Metrics, LabelsAreBoundedAndEscaped) {
  Report report = two_backends();
  report.backends[0].version = "v1\"\n\xff";
  for (int status = -5; status < 1100; ++status) {
    report.stats.local.count_response(kube::Verb::kGet, status, -1us);
  }
  const std::string text = render_metrics(report);
  size_t series = 0;
  for (size_t at = 0; (at = text.find("code=", at + 1)) != std::string::npos;) ++series;
  EXPECT_EQ(series, upstream::kStatusSlots);
  EXPECT_TRUE(has(text, R"(version="v1\"\\n\\xff"} 1)"));
}

TEST(History, KeepsTenMinutesAndSharesTheLast) {
  Report report = two_backends();
  History history;
  for (int i = 0; i < 200; ++i, report.now += 5) {
    report.stats.backends["10.0.0.1:6443"].requests += 30;
    report.stats.backends["[fd00::2]:6443"].requests += i < 150 ? 900 : 10;
    history.add(report);
  }
  EXPECT_EQ(history.samples().size(), 121U);
  EXPECT_DOUBLE_EQ(history.recent_share("10.0.0.1:6443"), 0.75);

  report.stats.backends["10.0.0.1:6443"].requests = 4;
  history.add(report);
  EXPECT_EQ(history.samples().back().backends.at("10.0.0.1:6443").started, 4U);
  report.now -= 3600;
  history.add(report);
  EXPECT_EQ(history.samples().size(), 1U);
}

TEST(Drain, FindsABackendHoweverItIsTyped) {
  const auto backends = two_backends().backends;
  for (const std::string typed :
       {"cp2", "CP2:6443", "https%3A%2F%2Fcp2:6443/", "%5Bfd00::2%5d:6443", "fd00::2"}) {
    EXPECT_EQ(decide_drain("backend=" + typed, true, backends).addresses, Strings{"[fd00::2]:6443"})
        << typed;
  }
  const DrainDecision unknown = decide_drain("backend=cp2:1", true, backends);
  EXPECT_EQ(unknown.status, 404);
  EXPECT_TRUE(has(unknown.error, "cp1:6443 (10.0.0.1:6443), cp2:6443"));
  for (const char* query :
       {"", "backend", "backend=", "backends=cp1", "backend=%", "backend=a:b"}) {
    EXPECT_EQ(decide_drain(query, true, backends).status, 400) << query;
  }
}

TEST(Drain, ANameMeansAllItsAddressesButAHostMustBeClear) {
  const std::vector<BackendReport> backends{
      {.name = "api:1", .address = "10.0.0.1:1", .usable = true},
      {.name = "api:1", .address = "10.0.0.2:1", .usable = true},
      {.name = "api:2", .address = "10.0.0.1:2", .usable = true}};
  EXPECT_EQ(decide_drain("backend=api:1", true, backends).addresses,
            (Strings{"10.0.0.1:1", "10.0.0.2:1"}));
  EXPECT_EQ(decide_drain("backend=api", true, backends).status, 400);
}

TEST(Drain, TheLastUsableBackendNeedsForce) {
  for (const bool other_is_draining : {false, true}) {
    auto backends = two_backends().backends;
    backends[1].draining = backends[1].usable = other_is_draining;
    EXPECT_EQ(decide_drain("backend=cp1", true, backends).status, 409);
    EXPECT_EQ(decide_drain("backend=cp1&force=false", true, backends).status, 409);
    EXPECT_EQ(decide_drain("force=true&backend=cp1", true, backends).status, 200);
    EXPECT_EQ(decide_drain("backend=cp1", false, backends).status, 200);
    EXPECT_EQ(decide_drain("backend=cp2", true, backends).status, 200);
  }
}

class Site : public testing::Test {
 protected:
  static AdminRequest local(const std::string& method, const std::string& target) {
    return {method, target, Access::kNames};
  }

  AdminSite site_;
  Report report_ = two_backends();
};

TEST_F(Site, NamesNeedTheirOwnAccessAndNothingChangesAnything) {
  for (const Access access : {Access::kMetrics, Access::kHealth, Access::kNames}) {
    const bool has_names = access == Access::kNames;
    EXPECT_EQ(has(site_.respond({"GET", "/status", access}, report_).body, "alice"), has_names);
    for (const char* path : {"/callers", "/client-certificates"}) {
      EXPECT_EQ(site_.respond({"GET", path, access}, report_).status == 200, has_names) << path;
    }
    EXPECT_EQ(AdminSite::parts_for({"GET", "/callers", access}).callers.has_value(), has_names);
    EXPECT_GE(site_.respond({"POST", "/drain?backend=cp1", access}, report_).status, 404);
  }
}

TEST_F(Site, ReadinessGivesItsReasonWithoutStats) {
  report_.not_ready_reason = "shutting down";
  const AdminRequest request = local("GET", "/readyz?verbose");
  const AdminResponse response = site_.respond(request, report_);
  EXPECT_EQ(response.status, 503);
  EXPECT_EQ(response.body, "shutting down\n");
  EXPECT_FALSE(AdminSite::parts_for(request).stats);
  EXPECT_EQ(site_.respond(local("GET", "/healthz"), report_).status, 200);
}

TEST_F(Site, AListSaysWhatIsWrongWithItsQuery) {
  for (const auto& [query, error] : {std::pair{"by=colour", "user, agent, address, resource"},
                                     {"sort=", "requests, bytes, time, watches, errors"},
                                     {"limit=0", "1 or more"},
                                     {"limit=-1", "1 or more"}}) {
    const AdminResponse response =
        site_.respond(local("GET", std::string("/callers?") + query), report_);
    EXPECT_EQ(response.status, 400) << query;
    EXPECT_TRUE(has(response.body, error)) << response.body;
  }
  report_.mode = "passthrough";
  EXPECT_EQ(site_.respond(local("GET", "/callers"), report_).status, 409);
}

TEST_F(Site, StatusSurvivesNamesThatAreNotUtf8) {
  report_.users[0].user = "bad\xff";
  EXPECT_TRUE(has(site_.respond(local("GET", "/status"), report_).body, "bad\xef\xbf\xbd"));
}

}  // namespace
}  // namespace kubefront::admin
