#include <fmt/core.h>

#include "proxy/config/load.h"
#include "proxy/config/rule_checks.h"
#include "tests/files/refusal.h"

namespace kubefront::config {
namespace {

using RuleCases = std::initializer_list<std::pair<const char*, const char*>>;

// The rules start on line 2.
Config with_rules(const std::string& rules, const std::string& more = "") {
  return parse("rules:\n" + rules + "\nbackends: cp1\npki: /pki\n" + more, {.config = "/k.yaml"});
}

Match match_of(const std::string& text) {
  return with_rules(fmt::format("- {{match: {{{}}}, block: true}}", text)).rules.at(0).match;
}

TEST(Pattern, AStarStandsForAnyRun) {
  for (const auto& [pattern, value] : RuleCases{{"a", "a"},
                                                {"*", ""},
                                                {"a*", "a"},
                                                {"*:b", "x:y:b"},
                                                {"a*b*c", "abbcbc"},
                                                {"a**a", "aa"}}) {
    EXPECT_TRUE(Pattern(pattern).matches(value)) << pattern;
  }
  for (const auto& [pattern, value] :
       RuleCases{{"a", "ab"}, {"a*a", "a"}, {"*ab*ba", "aba"}, {"a?", "ab"}, {"A*", "a"}}) {
    EXPECT_FALSE(Pattern(pattern).matches(value)) << pattern;
  }
}

TEST(ReadRules, ReadsEachAction) {
  const std::vector<Rule> rules = with_rules(R"(
  - {name: admins, match: {group: "kubeadm:cluster-admins"}, exempt: true}
  - {match: {group: batch, resource: secrets}, block: yes, count_only: on}
  - name: agents
    match: {user: "system:serviceaccount:monitoring:*", verb: [list, watch]}
    throttle: {rate: 0.5, concurrent: 2, per: User}
  - {name: heavy, match: {}, backends: ["cp3:6443", CP1]})")
                                      .rules;
  ASSERT_EQ(rules.size(), 4U);
  EXPECT_EQ(rules[0].describe_action(), "exempt");
  EXPECT_EQ(rules[1].name, "rule-2");
  EXPECT_EQ(rules[1].describe_action(), "block, count only");
  EXPECT_EQ(rules[2].describe_action(), "throttle 0.5/s and 2 at once per user");
  EXPECT_EQ(rules[2].match.to_flags(),
            "--user 'system:serviceaccount:monitoring:*' --verb list --verb watch");
  EXPECT_EQ(rules[3].describe_action(), "to cp3:6443, to cp1:6443");
}

TEST(ReadRules, SpellingsOfOneMatchAreEqual) {
  const std::string digest(64, 'a');
  EXPECT_EQ(match_of("verb: 'WATCH, list'"), match_of("verb: [list, watch, list]"));
  EXPECT_EQ(match_of("api_group: ''"), match_of("api_group: core"));
  EXPECT_EQ(match_of("address: 'FD00:0::1'"), match_of("address: 'fd00::1'"));
  for (const char* start : {"sha256 Fingerprint=AA:", "X509SHA256=aa", "sha256:aa"}) {
    EXPECT_EQ(match_of(fmt::format("certificate: '{}{}'", start, digest.substr(2))),
              match_of("certificate: " + digest));
  }
  EXPECT_EQ(match_of("user: 'Doe, Jane'")[MatchKey::kUser].at(0).text(), "Doe, Jane");
}

TEST(ReadRules, AMistakeNeverWidensARule) {
  for (const auto& [rule, expected] :
       RuleCases{{"{match: {users: a}, block: true}",
                  R"(k.yaml:2: rules: unknown key "users" in `match`; did you mean "user")"},
                 {"{match: {user: }, block: true}", "user: a value is missing"},
                 {"{match: {user: ''}, block: true}", "user: a value is missing"},
                 {"{match: {user: []}, block: true}", "the list is empty"},
                 {"{match: , block: true}", "`match` must be pairs"},
                 {"{block: true}", "needs `match`"},
                 {"{match: {user: a}}", "does nothing"},
                 {"{match: {}, block: true, exempt: true}", "contradict"},
                 {"{match: {}, throttle: {per: user}}", "needs `rate`"},
                 {"{match: {}, throttle: {rate: 0}}", "use a block"},
                 {"{match: {}, throttle: {rate: nan}}", "use a block"},
                 {"{match: {}, throttle: 10}", "its keys are rate, concurrent, per"},
                 {"{match: {address: cp1}, block: true}", "not an IP address"},
                 {"{match: {certificate: abc}, block: true}", "neither a certificate's file"},
                 {"{name: 'a\"b', match: {}, block: true}", "cannot be a name"},
                 {"{name: a, match: {}, block: true}\n- {name: a, match: {}, block: true}",
                  "k.yaml:3: rules: two rules"}}) {
    EXPECT_TRUE(refuses(expected, [text = rule] { with_rules(fmt::format("- {}", text)); }))
        << rule;
  }
}

TEST(Match, AnAddressIsOneANetworkOrAPattern) {
  const Match match = match_of("address: [10.1.0.0/16, '192.168.*', 'fd00::1']");
  for (const char* ip : {"10.1.2.3", "192.168.0.1", "fd00::1"})
    EXPECT_TRUE(match.allows_address(ip)) << ip;
  for (const char* ip : {"10.2.0.1", "fd00::10"}) EXPECT_FALSE(match.allows_address(ip)) << ip;
}

TEST(CheckRules, FindsWhatCanNeverMatch) {
  for (const auto& [match, expected] :
       RuleCases{{"verb: lsit", "not one of Kubernetes' verbs"},
                 {"verb: post, resource: pods", "not one of Kubernetes' verbs"},
                 {"resource: Secret", "write secrets"},
                 {"resource: cm", "write configmaps"},
                 {"resource: ingress", "write ingresses"},
                 {"resource: networkpolicy", "write networkpolicies"},
                 {"resource: 'pod/*'", "write pods/*"},
                 {"api_group: apps/v1", "has a version"},
                 {"path: metrics", "does not start with /"},
                 {"path: '/api?watch=1'", "has a query"},
                 {"path: /metrics, resource: pods", "has no resource"}}) {
    EXPECT_NE(why_never_matched(match_of(match)).find(expected), std::string::npos) << match;
  }
  for (const char* match : {"verb: post", "resource: 'pod*'", "resource: endpoints",
                            "verb: 'delete*', resource: 'pods/*'", "path: '*/log', namespace: a"}) {
    EXPECT_EQ(why_never_matched(match_of(match)), "") << match;
  }
}

TEST(CheckRules, FindsARuleThatAnEarlierOneHides) {
  const auto hides = [](const char* first, const char* second) {
    return !check_rules(with_rules(fmt::format(
                            "- {{match: {{{}}}, exempt: true}}\n- {{match: {{{}}}, block: true}}",
                            first, second)))
                .empty();
  };
  for (const auto& [first, second] :
       RuleCases{{"", "user: a"},
                 {"user: 'a*'", "user: [ab, 'ac*'], verb: list"},
                 {"user: '*'", "verb: get"},
                 {"address: 10.0.0.0/8", "address: [10.1.0.0/16, 10.0.0.1]"}}) {
    EXPECT_TRUE(hides(first, second)) << first;
  }
  for (const auto& [first, second] : RuleCases{{"user: ab", "user: 'a*'"},
                                               {"user: a, verb: get", "user: a"},
                                               {"resource: '*'", "user: a"},
                                               {"address: 10.0.0.0/16", "address: 10.0.0.0/8"}}) {
    EXPECT_FALSE(hides(first, second)) << first;
  }
  EXPECT_TRUE(
      check_rules(
          with_rules("- {match: {}, block: true, count_only: true}\n- {match: {}, block: true}"))
          .empty());
}

TEST(CheckRules, PassthroughKnowsOnlyAddresses) {
  const std::vector<RuleFinding> findings = check_rules(with_rules(R"(
  - {name: a, match: {address: 10.0.0.1}, block: true}
  - {name: b, match: {user: x}, block: true}
  - {name: c, match: {address: 10.0.0.2}, throttle: {rate: 1}})",
                                                                   "mode: passthrough"));
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_TRUE(findings[0].text.starts_with("rule b cannot be applied in passthrough"));
  EXPECT_TRUE(findings[1].text.starts_with("rule c cannot be applied in passthrough"));
}

}  // namespace
}  // namespace kubefront::config
