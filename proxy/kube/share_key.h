#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proxy/kube/custom_resources.h"
#include "proxy/kube/request_class.h"

namespace kubefront::kube {

// Equal for two watches only if, from any version on, the apiserver sends both the same events,
// whoever asks. Empty unless that is certain, or would be for a custom resource.
std::string share_key(const RequestClass& watch, std::string_view target, std::string_view accept);

// The objects that make it a custom resource, if they exist. Its URL could be an aggregated API's.
std::optional<CustomResource> custom_resource_of(const RequestClass& watch);

}  // namespace kubefront::kube
