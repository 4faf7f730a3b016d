#pragma once

#include <memory>
#include <string>
#include <vector>

#include "proxy/config/config.h"
#include "tls/sni.h"

namespace kubefront::cluster {

// What the pki folder held at one moment. Immutable, and shared between threads.
struct PkiFolder {
  // Throws Error.
  explicit PkiFolder(const config::Config& config);

  // Changes whenever the constructor would give something else.
  static std::string fingerprint_of(const config::Config& config);
  // Names a certificate of ours that is outside its dates; empty if none is.
  std::string date_problem(int64_t now) const;

  std::string fingerprint;
  tls::Pki pki;
  std::vector<tls::SniPair> sni;
  std::vector<tls::Validity> validities;
  // Apart, since one that lapses fails only the clients of its names, and must not fail /readyz.
  std::vector<tls::Validity> sni_validities;
};

using PkiFolderPtr = std::shared_ptr<const PkiFolder>;

inline std::shared_ptr<const tls::Pki> pki_of(const PkiFolderPtr& folder) {
  return {folder, &folder->pki};
}

}  // namespace kubefront::cluster
