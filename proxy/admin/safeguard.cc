#include "proxy/admin/safeguard.h"

#include <fmt/format.h>

namespace kubefront::admin {
namespace {

using config::Match;
using config::MatchKey;

// A `*` in a name stands for any, and only a `*` in a rule matches it.
struct Exemplar {
  std::string_view user;
  std::string_view group;
  std::string_view agent;
};

bool hits_every_address(const Match& match) {
  return match.allows_address("0.0.0.0") && match.allows_address("255.255.255.255");
}

// Where they are, and which programs they run, only the traffic can tell.
bool hits(const Match& match, const Exemplar& caller, const admit::Impact::Share& seen) {
  if (!match.allows(MatchKey::kCertificate, "*") ||
      !admit::fits_user(match, caller.user, {std::string(caller.group)})) {
    return false;
  }
  return (hits_every_address(match) && match.allows(MatchKey::kAgent, caller.agent)) ||
         (seen.all > 0 && seen.matched == seen.all);
}

}  // namespace

std::string vital_callers_hit_by(const Match& match, const admit::Impact& impact) {
  const auto [masters, cluster_admins] = request::kAdministratorGroups;
  std::vector<std::string_view> hit;
  if (hits(match, {"system:node:*", request::kNodesGroup, "kubelet/v*"}, impact.of_nodes)) {
    hit.emplace_back("all nodes");
  }
  // kubeadm gives all administrators these two names.
  if (hits(match, {"kubernetes-admin", cluster_admins, "kubectl/v*"}, impact.of_administrators) ||
      hits(match, {"kubernetes-super-admin", masters, "kubectl/v*"}, impact.of_administrators)) {
    hit.emplace_back("all administrators");
  }
  return fmt::format("{}", fmt::join(hit, " and "));
}

}  // namespace kubefront::admin
