#include "proxy/admin/safeguard.h"

#include <gtest/gtest.h>

namespace kubefront::admin {
namespace {

using enum config::MatchKey;

std::string hit_by(config::MatchKey key, const char* value, const admit::Impact& impact = {}) {
  config::Match match;
  match.add(key, value);
  return vital_callers_hit_by(match, impact);
}

TEST(Safeguard, KnowsTheSelectorsThatHitEveryNodeOrAdministrator) {
  const std::string both = "all nodes and all administrators";
  EXPECT_EQ(hit_by(kUser, "*"), both);
  EXPECT_EQ(hit_by(kGroup, "system:authenticated"), both);
  EXPECT_EQ(hit_by(kResource, "leases"), both);
  EXPECT_EQ(hit_by(kAddress, "0.0.0.0/0"), both);
  EXPECT_EQ(hit_by(kCertificate, "*"), both);
  EXPECT_EQ(hit_by(kUser, "system:node:*"), "all nodes");
  EXPECT_EQ(hit_by(kGroup, "system:nodes"), "all nodes");
  EXPECT_EQ(hit_by(kAgent, "kubelet*"), "all nodes");
  EXPECT_EQ(hit_by(kGroup, "system:masters"), "all administrators");
  EXPECT_EQ(hit_by(kUser, "kubernetes-admin"), "all administrators");
}

TEST(Safeguard, AnAddressIsJudgedByTheTrafficAndANameIsNot) {
  const admit::Impact all{.of_nodes = {3, 3}};
  EXPECT_EQ(hit_by(kAddress, "10.0.0.0/8", all), "all nodes");
  EXPECT_EQ(hit_by(kAddress, "10.0.0.0/8", {.of_nodes = {2, 3}}), "");
  EXPECT_EQ(hit_by(kUser, "system:node:worker-*", all), "");
  EXPECT_EQ(hit_by(kCertificate, std::string(64, 'a').c_str(), all), "");
  EXPECT_EQ(hit_by(kGroup, "system:serviceaccounts"), "");
}

}  // namespace
}  // namespace kubefront::admin
