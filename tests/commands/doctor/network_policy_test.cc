#include "commands/doctor/network_policy.h"

#include <gtest/gtest.h>

namespace kubefront::doctor {
namespace {

using nlohmann::json;

json policy(const char* egress, const char* name_space = "apps", const char* selector = "{}") {
  return {{"metadata", {{"namespace", name_space}, {"name", "api"}}},
          {"spec",
           {{"podSelector", json::parse(selector)},
            {"policyTypes", {"Egress"}},
            {"egress", json::parse(egress)}}}};
}

size_t blocking(const std::vector<json>& policies) {
  return find_blocking_policies(policies, {{"10.0.0.11", 6443}}, {{"10.0.1.5", 8443}}).size();
}

TEST(NetworkPolicy, BlocksByAddressOrByPort) {
  for (const char* egress :
       {R"([{"to": [{"ipBlock": {"cidr": "10.0.0.11/32"}}]}])", R"([{"ports": [{"port": 6443}]}])",
        R"([{"to": [{"ipBlock": {"cidr": "10.0.0.0/8", "except": ["10.0.1.0/24"]}}]}])",
        R"([{"ports": [{"port": 6443}, {"port": 8443, "protocol": "UDP"}, {"port": "https"}]}])"}) {
    EXPECT_EQ(blocking({policy(egress)}), 1U) << egress;
  }
}

TEST(NetworkPolicy, IsFineIfItAllowsBothOrNeither) {
  for (const char* egress : {"null", "[{}]", R"([{"to": [{"podSelector": {}}]}])",
                             R"([{"ports": [{"port": 6000, "endPort": 9000}]}])",
                             R"([{"ports": [{"port": 6443}]}, {"ports": [{"port": 8443}]}])",
                             R"([{"to": [{"ipBlock": {"cidr": "10.0.0.0/16"}}]}])"}) {
    EXPECT_EQ(blocking({policy(egress)}), 0U) << egress;
  }
}

TEST(NetworkPolicy, AnotherMayAllowUsForTheSamePods) {
  const json old =
      policy(R"([{"ports": [{"port": 6443}]}])", "apps", R"({"matchLabels":{"a":"b"}})");
  const char* ours = R"([{"ports": [{"port": 8443}]}])";
  EXPECT_EQ(blocking({old, policy(ours)}), 0U);
  EXPECT_EQ(blocking({old, policy(ours, "other")}), 1U);
  EXPECT_EQ(blocking({old, policy(ours, "apps", R"({"matchLabels":{"c":"d"}})")}), 1U);
}

}  // namespace
}  // namespace kubefront::doctor
