#pragma once

#include <string>
#include <string_view>

#include "proxy/kube/request_class.h"

namespace kubefront::kube {

// Equal for two watches only if, from any version on, the apiserver sends both the same events,
// whoever asks. Empty unless that is certain.
std::string share_key(const RequestClass& watch, std::string_view target, std::string_view accept);

}  // namespace kubefront::kube
