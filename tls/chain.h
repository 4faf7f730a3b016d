#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tls/certificate.h"
#include "tls/chain_rules.h"

namespace kubefront::tls {

struct Chain {
  std::vector<X509*> path;  // borrowed; from the leaf to the anchor
  Window window;            // in which all of them are valid
};

// A path from `presented[0]`, through any of the other presented certificates, to any anchor.
// Dates only rank the paths: one that is valid now wins, then one that will be, then the one that
// ends last.
std::optional<Chain> find_chain(std::span<X509* const> presented,
                                const std::vector<CertificatePtr>& anchors, Usage usage);
std::optional<Chain> find_chain(const std::vector<CertificatePtr>& presented,
                                const std::vector<CertificatePtr>& anchors, Usage usage);

}  // namespace kubefront::tls
