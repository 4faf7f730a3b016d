#pragma once

#include <optional>
#include <string>
#include <vector>

#include "files/values.h"
#include "proxy/client/api.h"

namespace kubefront::adopt {

// A place where a kubeadm cluster keeps its endpoint: YAML under one key of a ConfigMap.
struct EndpointRecord {
  enum class Format { kClusterConfiguration, kKubeconfig };

  client::ObjectName id;
  std::string key;
  Format format;
  bool is_optional;  // a cluster may run without kube-proxy

  // These throw Error.
  const std::string& text_in(const client::ConfigMap& map) const;
  std::optional<files::HostPort> endpoint_in(const std::string& text) const;
  // Returns `text` itself if nothing needs to change.
  std::string pointed_at(const files::HostPort& endpoint, std::string text) const;
};

// kubeadm-config, cluster-info and kube-proxy.
const std::vector<EndpointRecord>& endpoint_records();
inline const EndpointRecord& kubeadm_record() {
  return endpoint_records().front();
}

}  // namespace kubefront::adopt
