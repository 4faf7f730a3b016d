#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "files/values.h"

namespace kubefront::discovery {

// Selecting by name is what lets a Role grant this one slice.
inline constexpr std::string_view kSliceListPath =
    "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
    "?fieldSelector=metadata.name%3Dkubernetes";
// Those of the headless Service in examples/discovery/apiservers.yaml. It selects kubeadm's
// apiserver pods, and so lists them whether or not they publish themselves.
inline constexpr std::string_view kPodSliceListPath =
    "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
    "?labelSelector=kubernetes.io%2Fservice-name%3Dkubefront-apiservers";

struct Slice {
  std::vector<files::HostPort> addresses;  // of the ready apiservers, sorted; may be empty
  std::string version;                     // where a watch continues from
};

// Of one EndpointSlice.
std::vector<files::HostPort> ready_addresses(const nlohmann::json& slice);

// Reads the reply to a list of EndpointSlices. Throws Error.
Slice parse_slice_list(std::string_view body);

}  // namespace kubefront::discovery
