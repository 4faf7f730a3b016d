#pragma once

#include <fmt/core.h>

#include "tests/proxy/pipeline/rig.h"

namespace kubefront::pipeline {

inline const std::string kWatch = kPods + "?watch=1&resourceVersion=1";
inline const Fields kJson{{"content-type", "application/json"}};
inline const Fields kTable{{"accept", "application/json;as=Table;v=v1;g=meta.k8s.io"}};
inline const std::string kTooOld = "{\"type\":\"ERROR\",\"object\":{\"code\":410}}\n";

inline std::string event(std::string_view type, int version) {
  return fmt::format(
      "{{\"type\":\"{}\",\"object\":{{\"metadata\":{{\"resourceVersion\":\"{}\"}}}}}}\n", type,
      version);
}

}  // namespace kubefront::pipeline
