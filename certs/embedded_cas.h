#pragma once

#include "certs/ca_source.h"

namespace kubefront::certs {

// Reads Talos's secrets.yaml or controlplane.yaml, or the Secrets in which Cluster API keeps one
// cluster's CAs. Throws Error.
CaSource read_embedded_cas(const std::filesystem::path& file);

}  // namespace kubefront::certs
