#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "certs/sans.h"

namespace kubefront::certs {

// What a kubeadm configuration says about certificates.
struct KubeadmConfig {
  std::string version = "v1beta4";
  ClusterNames names;
  std::filesystem::path certificates_dir = "/etc/kubernetes/pki";
  std::vector<std::string> warnings;  // about keys that kubeadm would ignore
};

// Reads v1alpha2 to v1, in one document or several, or inside the kubeadm-config ConfigMap
// or Cluster API's objects. Throws Error, naming `origin` and the line.
KubeadmConfig parse_kubeadm_config(std::string_view text, const std::string& origin);

// A document in the configuration's own version that sets the endpoint and lists every SAN.
std::string kubeadm_fragment(const KubeadmConfig& config);

}  // namespace kubefront::certs
