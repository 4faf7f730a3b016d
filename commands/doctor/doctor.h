#pragma once

#include <optional>

#include "commands/doctor/findings.h"
#include "proxy/client/http.h"
#include "proxy/config/config.h"

namespace kubefront::doctor {

// Checks a configuration against the live cluster, and changes nothing. With an administrator's
// kubeconfig it checks the cluster's own records too. `has_clients` if some hold watches through
// the running instances.
Findings diagnose(const config::Config& config, const std::optional<client::Server>& kubeconfig,
                  bool has_clients);

}  // namespace kubefront::doctor
