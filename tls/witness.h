#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tls/pki.h"

// A witness is a client certificate with no rights, which we show to an apiserver to learn whether
// it still trusts the CA that signed it. Nothing else tells two CAs of one name apart.
namespace kubefront::tls {

// It holds the certificates as well as their keys, so that it is replaced and copied as one.
inline constexpr const char* kWitnessFile = "witness.key";

// Empty if the folder has no such file. Throws Error.
std::vector<KeyPair> load_witnesses(const std::filesystem::path& folder);
std::string witnesses_to_pem(const std::vector<KeyPair>& witnesses);

// One that `ca` vouches for and that is well within its dates, or null.
const KeyPair* witness_of(const CertificatePtr& ca, const std::vector<KeyPair>& witnesses);

}  // namespace kubefront::tls
