#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tls/certificate.h"

namespace kubefront::tls {

struct KeyPair {
  std::vector<CertificatePtr> chain;  // leaf first
  KeyPtr key;
};

KeyPair share(const KeyPair& pair);

// True for a dangling link too, so that it is reported: taking a broken client-ca.crt for an absent
// one would change whom we trust.
bool is_present(const std::filesystem::path& path);

// The certificates of `certificate_file`, leaf first, and the leaf's key. That may be any key in
// `key_file` or, if there is no such file, in `certificate_file`. Throws Error.
KeyPair load_key_pair(const std::filesystem::path& certificate_file,
                      const std::filesystem::path& key_file);

// The same from text, as a kubeconfig embeds it.
KeyPair parse_key_pair(std::string_view certificate_pem, const std::string& certificate_origin,
                       std::string_view key_pem, const std::string& key_origin);

inline constexpr const char* kCaFile = "ca.crt";
inline constexpr const char* kClientCaFile = "client-ca.crt";
inline constexpr const char* kServerCertificateFile = "server.crt";
inline constexpr const char* kServerKeyFile = "server.key";
inline constexpr const char* kFrontProxyCertificateFile = "front-proxy-client.crt";
inline constexpr const char* kFrontProxyCaFile = "front-proxy-ca.crt";
inline constexpr const char* kFrontProxyKeyFile = "front-proxy-client.key";

// The folder that `certs issue` writes.
struct Pki {
  std::vector<CertificatePtr> cluster_cas;      // ca.crt: verifies the apiservers
  std::vector<CertificatePtr> client_cas;       // client-ca.crt if there is one, else ca.crt
  std::optional<KeyPair> serving;               // server.crt, server.key
  std::optional<KeyPair> front_proxy;           // front-proxy-client.crt, front-proxy-client.key
  std::vector<CertificatePtr> front_proxy_cas;  // front-proxy-ca.crt, if it can be read
  std::vector<KeyPair> witnesses;               // see witness.h
  std::string witness_problem;                  // why their file cannot be used
};

// With kCaOnly, `serving` and `witnesses` stay empty, and `front_proxy` is loaded if its
// certificate is there.
enum class PkiNeed { kEverything, kCaOnly };

// Throws Error for a missing, broken, mismatched or half-copied set. Dates are not judged here.
Pki load_pki(const std::filesystem::path& folder, PkiNeed need);

// Changes whenever the content of a file that load_pki reads does. Never throws.
std::string pki_fingerprint(const std::filesystem::path& folder);

struct Validity {
  Window window() const { return {not_before, not_after, began}; }
  bool is_near_end(int64_t time, int64_t usual = kUsualWarning) const {
    // A bundle's oldest CA may have begun long before its newest.
    return soonest_end != not_after ? soonest_end - time < usual
                                    : window().is_near_end(time, usual);
  }

  std::string name;  // "server", "front-proxy-client", "ca" or "client-ca"
  int64_t not_before = 0;
  int64_t not_after = 0;    // Unix seconds; of a CA bundle, the latest
  int64_t soonest_end = 0;  // of a CA bundle, the earliest: what that CA signed fails from then on
  int64_t began = not_before;  // as a Window's
};
std::vector<Validity> validities(const Pki& pki);

// A self-signed client certificate that no apiserver trusts.
KeyPair make_throwaway_pair();

}  // namespace kubefront::tls
