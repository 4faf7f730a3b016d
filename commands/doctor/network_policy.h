#pragma once

#include <nlohmann/json.hpp>

#include "proxy/discovery/addresses.h"

namespace kubefront::doctor {

struct BlockingPolicy {
  std::string name;  // with its namespace
  discovery::Addresses blocked;
};

// The NetworkPolicies that let their pods reach an apiserver, but not every instance. A policy
// sees the address behind a Service. Only policies for the same or for all pods are added up.
std::vector<BlockingPolicy> find_blocking_policies(const std::vector<nlohmann::json>& policies,
                                                   const discovery::Addresses& apiservers,
                                                   const discovery::Addresses& instances);

}  // namespace kubefront::doctor
