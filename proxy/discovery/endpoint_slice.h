#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "files/values.h"

namespace kubefront::discovery {

// Selecting by name is what lets a Role grant this one slice.
inline constexpr std::string_view kSliceListPath =
    "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
    "?fieldSelector=metadata.name%3Dkubernetes";

struct Slice {
  std::vector<files::HostPort> addresses;  // of the ready apiservers, sorted; may be empty
  std::string version;                     // where a watch continues from
};

// Reads the reply to kSliceListPath. Throws Error.
Slice parse_slice_list(std::string_view body);

}  // namespace kubefront::discovery
