#pragma once

#include "certs/kubeadm_config.h"
#include "commands/setup/changes.h"
#include "proxy/client/objects.h"

// What `init` finds out about the cluster, on one of its control-plane nodes.
namespace kubefront::setup {

// Where this node's own apiserver is, or will be once kubeadm has run. Empty if nothing tells.
std::vector<std::string> local_apiservers(const Target& target, const certs::KubeadmConfig& config);

struct ClusterFacts {
  std::vector<std::string> apiservers;
  std::string service_ip;
  std::string endpoint;  // kubeadm's controlPlaneEndpoint
};
// Each stays empty if the cluster does not say. Throws Error if it cannot be asked.
ClusterFacts ask_cluster(const client::Objects& api);

// If the apiserver's own certificate names the endpoint, clients may dial that by any of its names.
std::vector<std::string> names_in_use(const std::filesystem::path& kubeadm_pki,
                                      const std::string& endpoint);

}  // namespace kubefront::setup
