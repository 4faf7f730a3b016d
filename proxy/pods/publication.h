#pragma once

#include <cstdint>
#include <string>

namespace kubefront::pods {

// The name under which `status` and the metrics show when the credentials lapse.
inline constexpr const char* kCredentialsName = "pods-kubeconfig";

// How this instance stands in the `kubernetes` Service, as of its last heartbeat.
struct Publication {
  std::string advertise;
  bool listed = false;
  size_t addresses = 0;  // in our slice, with those of the other instances
  std::string problem;
};

}  // namespace kubefront::pods
