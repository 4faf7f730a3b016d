#include <gtest/gtest.h>

#include "proxy/kube/replies.h"
#include "proxy/kube/request_class.h"
#include "proxy/kube/url.h"

namespace kubefront::kube {
namespace {

using Cases = std::initializer_list<std::pair<std::string_view, std::string_view>>;

std::string summary(std::string_view request) {
  const std::string_view method = take_until(request, ' ');
  const RequestClass kind = classify(method, request);
  return std::string(to_string(kind.verb)) + " " + describe_resource(kind) +
         (kind.safe_read ? " safe" : "") + (kind.long_running ? " long" : "") +
         (kind.proxied ? " proxied" : "") + (kind.cached_write ? " cached" : "");
}

TEST(Classify, FindsTheNamespace) {
  for (const auto& [target, expected] : Cases{{"/api/v1/namespaces/a/pods/p/log", "a"},
                                              {"/apis/apps/v1/namespaces/%61/deployments", "a"},
                                              {"/api/v1/watch/namespaces/a/pods", "a"},
                                              {"/api/v1/namespaces/a", "a"},
                                              {"/api/v1/namespaces", ""},
                                              {"/api/v1/nodes/namespaces", ""}}) {
    EXPECT_EQ(classify("GET", target).name_space, expected) << target;
  }
}

TEST(Classify, SplitsPathsAsTheApiserverDoes) {
  for (const auto& [request, expected] : Cases{
           {"GET /api/v1/pods", "list pods safe"},
           {"HEAD /api/v1/pods?watch=1", "list pods safe"},
           {"GET /api/v1/namespaces/a/pods/p?watch=1", "get pods safe"},
           {"GET /api/v1/namespaces/a/pods/?watch=1", "watch pods safe long"},
           {"GET /api/v1/namespaces/a%2Fpods?watch=1", "watch pods safe long"},
           {"GET /api/v1/namespaces?watch=1", "watch namespaces safe long"},
           {"GET /api/v1/namespaces/a?watch=1", "get namespaces safe"},
           {"GET /api/v1/w%61tch/namespaces/a/pods/p", "watch pods safe long"},
           {"GET /apis/apps/v1/watch/deployments?watch=0", "watch deployments.apps safe long"},
           {"GET /api/v1/namespaces/watch/pods/exec", "get pods safe"},
           {"GET /api/v1/namespaces/a/pods/p/log?follow=1", "get pods/log safe long"},
           {"GET /api/v1/namespaces/a/pods/p/%65xec", "connect pods/exec long proxied"},
           {"POST /api/v1/namespaces/a/pods/p/attach", "connect pods/attach long proxied"},
           {"GET /api/v1/namespaces/a/pods/p/portforward", "connect pods/portforward long proxied"},
           {"GET /api/v1/nodes/n/proxy/a/b?watch=1", "connect nodes/proxy long proxied"},
           {"GET /api/v1/proxy/namespaces/a/services/s/log", "connect services/proxy long proxied"},
           {"GET /debug/pprof/profile", "get /debug/pprof/profile safe long"},
           {"GET /apis/apps/v1?watch=1", "get /apis/apps/v1 safe"},
           {"GET /openapi/v3/apis/apps/v1", "get /openapi/v3/apis/apps/v1 safe"},
           {"GET /api/v1/%zz", "list %zz safe"},
           {"get /api/v1/pods", "other pods"},
           {"OPTIONS *", "other *"},
           {"POST /version", "other /version"},
           {"POST /api/v1/namespaces/a/pods?watch=1", "create pods"},
           {"DELETE /api/v1/namespaces/a/pods", "deletecollection pods"},
           {"PATCH /apis/apps/v1/namespaces/a/deployments/d/scale", "patch deployments.apps/scale"},
           {"PUT /apis/coordination.k8s.io/v1/namespaces/a/leases/n",
            "update leases.coordination.k8s.io"},
           {"PUT /api/v1/namespaces/a/finalize", "update namespaces/finalize"},
           {"DELETE /api/v1/namespaces/a", "delete namespaces cached"},
           {"POST /api/v1/namespaces/a/serviceaccounts", "create serviceaccounts cached"},
           {"POST /api/v1/namespaces/a/serviceaccounts/s/token", "create serviceaccounts/token"},
           {"POST /apis/example.com/v1/serviceaccounts", "create serviceaccounts.example.com"},
           {"POST /apis/rbac.authorization.k8s.io/v1/roles",
            "create roles.rbac.authorization.k8s.io cached"},
           {"GET /apis/rbac.authorization.k8s.io/v1/roles",
            "list roles.rbac.authorization.k8s.io safe"},
       }) {
    EXPECT_EQ(summary(request), expected) << request;
  }
}

// kube-apiserver 1.34.3 gave each of these answers.
TEST(Classify, ReadsTheQueryAsGoDoes) {
  const auto verb = [](const std::string& query) {
    return classify("GET", "/api/v1/pods?" + query).verb;
  };
  for (const char* query :
       {"watch", "watch=", "watch=00", "watch=no", "watch=1&watch=0", "w%61tch=1",
        "watch=%zz&watch=1", "watch=+0", "&&watch=1", "watch=0#x", "watch=false=1"}) {
    EXPECT_EQ(verb(query), Verb::kWatch) << query;
  }
  for (const char* query : {"watch=0", "watch=FALSE", "watch=fal%C5%BFe", "watch=0&watch=1",
                            "Watch=1", "watch=%zz", "watch=%30", "watch=1;a=b", "a=b;watch=1"}) {
    EXPECT_EQ(verb(query), Verb::kList) << query;
  }
}

TEST(Replies, OurStatusIsValidJsonWhateverItQuotes) {
  EXPECT_EQ(status_body(503, "a\"\n\xFF"),
            R"({"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure",)"
            "\"message\":\"a\\\"\\n\uFFFD\","
            R"("reason":"ServiceUnavailable","code":503})"
            "\n");
  EXPECT_NE(status_body(429, "").find("TooManyRequests"), std::string::npos);
  EXPECT_NE(status_body(502, "").find("InternalError"), std::string::npos);
}

TEST(Replies, OnlyTheExactShutdownRepliesAllowARepeat) {
  const std::string status = status_body(503, "apiserver is shutting down");
  const std::string text = "The apiserver is shutting down, please try again later.\n";
  EXPECT_TRUE(is_shutdown_reply(503, "1", status));
  EXPECT_TRUE(is_shutdown_reply(429, "5", text));
  EXPECT_FALSE(is_shutdown_reply(503, "", status));
  EXPECT_FALSE(is_shutdown_reply(500, "1", status));
  EXPECT_FALSE(is_shutdown_reply(503, "1", status.substr(0, status.size() - 2)));
  EXPECT_FALSE(
      is_shutdown_reply(503, "1", status_body(503, "webhook: apiserver is shutting down")));
  EXPECT_FALSE(is_shutdown_reply(503, "1", R"({"kind":"Status","message":[1]})"));
  EXPECT_FALSE(is_shutdown_reply(429, "5", "Too many requests, please try again later.\n"));
}

TEST(Replies, ProbesTellStartingAndStoppingFromUnready) {
  const std::string etcd = "[+]ping ok\n[-]etcd failed: reason withheld\n[+]shutdown ok\n";
  const std::string hook = "[-]poststarthook/rbac/bootstrap-roles failed: reason withheld\n";
  const std::string shutdown = "[-]shutdown failed: reason withheld\n";
  EXPECT_EQ(judge_probe(200, "ok").readiness, Readiness::kReady);
  EXPECT_EQ(judge_probe(401, "").readiness, Readiness::kProbeRefused);
  EXPECT_EQ(judge_probe(403, "").readiness, Readiness::kProbeRefused);
  EXPECT_EQ(judge_probe(302, "").readiness, Readiness::kUnready);
  EXPECT_EQ(judge_probe(500, etcd).readiness, Readiness::kUnready);
  EXPECT_EQ(judge_probe(500, hook + etcd).readiness, Readiness::kStarting);
  EXPECT_EQ(judge_probe(500, "[-]informer-sync failed").readiness, Readiness::kStarting);
  EXPECT_EQ(judge_probe(500, shutdown + hook).readiness, Readiness::kStopping);
  EXPECT_EQ(judge_probe(503, status_body(503, "apiserver is shutting down")).readiness,
            Readiness::kStopping);
  EXPECT_EQ(judge_probe(500, etcd + hook + "readyz check failed\n").failed_checks,
            (std::vector<std::string>{"etcd", "poststarthook/rbac/bootstrap-roles"}));
}

TEST(Replies, VersionsShowEmulation) {
  for (
      const auto& [body, expected] : Cases{
          {R"({"gitVersion":"v1.28.0","major":"1","minor":"28"})", "v1.28.0"},
          {R"({"gitVersion":"v1.34.3","major":"1","minor":"34+","emulationMajor":"1","emulationMinor":"34"})",
           "v1.34.3"},
          {R"({"gitVersion":"v1.34.3","major":"1","minor":"34","emulationMajor":"1","emulationMinor":"33"})",
           "v1.34.3 (emulating 1.33)"},
          {R"({"gitVersion":1})", ""},
          {"[]", ""},
          {"<html>", ""},
          {"", ""}}) {
    EXPECT_EQ(parse_version(body), expected) << body;
  }
}

}  // namespace
}  // namespace kubefront::kube
