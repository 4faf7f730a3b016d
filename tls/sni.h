#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tls/pki.h"

// Further serving certificates, for clients that ask for one of their names. Each is NAME.crt and
// NAME.key in the `sni` folder of the pki folder. They may come from any CA.
namespace kubefront::tls {

inline constexpr const char* kSniFolder = "sni";
// ACME clients renew with 30 days left, so a warning then would come at every renewal.
inline constexpr int64_t kSniWarnBefore = 14 * int64_t{86400};

struct SniPair {
  std::string name;  // "sni/NAME"
  KeyPair pair;

  Validity validity() const;
};

// In the order of their names. Throws Error. Dates are not judged here.
std::vector<SniPair> load_sni_pairs(const std::filesystem::path& pki_folder);

// Changes whenever load_sni_pairs would give something else. Never throws.
std::string sni_fingerprint(const std::filesystem::path& pki_folder);

// The first that has this very name, or else the first whose wildcard covers it. Null if none does.
const SniPair* find_sni_pair(const std::vector<SniPair>& pairs, const std::string& host);

}  // namespace kubefront::tls
