#pragma once

#include "commands/doctor/doctor.h"

namespace kubefront::cli {

// All of `doctor`'s checks: of the files, of the cluster, and of the process that runs here.
// `may_be_elsewhere` if the operator has pointed at another host's kubefront.
doctor::Findings examine(config::Config config, const std::optional<client::Server>& kubeconfig,
                         bool may_be_elsewhere);

}  // namespace kubefront::cli
