#include "commands/doctor/network_policy.h"

#include "proxy/client/objects.h"

namespace kubefront::doctor {
namespace {

using client::member;
using client::text_of;
using nlohmann::json;

bool is_within(const json& cidr, const std::string& ip) {
  try {
    return files::parse_cidr(text_of(cidr, "")).contains(ip);
  } catch (const Error&) {
    return false;  // a peer that selects pods has none
  }
}

bool peer_matches(const json& peer, const std::string& ip) {
  return is_within(member(peer, "/ipBlock/cidr"), ip) &&
         std::ranges::none_of(member(peer, "/ipBlock/except"),
                              [&](const json& cidr) { return is_within(cidr, ip); });
}

// A port's name stands for a pod's port, and so never for ours.
bool port_matches(const json& entry, uint16_t port) {
  const json& first = member(entry, "/port");
  const json& last = member(entry, "/endPort");
  const std::string protocol = text_of(entry, "/protocol");
  if (!protocol.empty() && protocol != "TCP") return false;
  return first.is_null() ||
         (first.is_number() && first <= port && (last.is_number() ? last : first) >= port);
}

bool rule_allows(const json& rule, const files::HostPort& address) {
  const auto is_open = [](const json& list, const auto& matches) {
    return list.empty() || std::ranges::any_of(list, matches);
  };
  return is_open(member(rule, "/to"),
                 [&](const json& peer) { return peer_matches(peer, address.host); }) &&
         is_open(member(rule, "/ports"),
                 [&](const json& entry) { return port_matches(entry, address.port); });
}

bool policy_allows(const json& policy, const files::HostPort& address) {
  return std::ranges::count(member(policy, "/spec/policyTypes"), json("Egress")) != 0 &&
         std::ranges::any_of(member(policy, "/spec/egress"),
                             [&](const json& rule) { return rule_allows(rule, address); });
}

bool covers_pods_of(const json& policy, const json& other) {
  const json& selector = member(policy, "/spec/podSelector");
  return member(policy, "/metadata/namespace") == member(other, "/metadata/namespace") &&
         (selector.empty() || selector == member(other, "/spec/podSelector"));
}

}  // namespace

std::vector<BlockingPolicy> find_blocking_policies(const std::vector<json>& policies,
                                                   const discovery::Addresses& apiservers,
                                                   const discovery::Addresses& instances) {
  std::vector<BlockingPolicy> found;
  for (const json& policy : policies) {
    if (std::ranges::none_of(apiservers,
                             [&](const auto& address) { return policy_allows(policy, address); })) {
      continue;
    }
    discovery::Addresses blocked = instances;
    std::erase_if(blocked, [&](const files::HostPort& address) {
      return std::ranges::any_of(policies, [&](const json& each) {
        return covers_pods_of(each, policy) && policy_allows(each, address);
      });
    });
    if (blocked.empty()) continue;
    found.push_back(
        {text_of(policy, "/metadata/namespace") + "/" + text_of(policy, "/metadata/name"),
         blocked});
  }
  return found;
}

}  // namespace kubefront::doctor
