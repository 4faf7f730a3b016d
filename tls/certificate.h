#pragma once

#include <openssl/x509v3.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <algorithm>
#include "tls/handles.h"

// Plain facts about one certificate.
namespace kubefront::tls {

inline constexpr int64_t kBackdateSeconds = int64_t{5} * 60;  // for clocks that lag
inline constexpr int64_t kUsualWarning = int64_t{30} * 86400;

// Unix seconds, both ends included.
struct Window {
  int64_t not_before = 0;
  int64_t not_after = 0;
  int64_t began = not_before;  // of a chain, the start of the certificate that ends first

  bool contains(int64_t time) const { return not_before <= time && time <= not_after; }
  // When it was issued, if its start was set back as ours and kubeadm's are.
  int64_t issued() const {
    return began + (not_after - began > kBackdateSeconds ? kBackdateSeconds : 0);
  }
  int64_t lifetime() const { return not_after - issued(); }
  // Whether to warn: within `usual` seconds of the end, or in the last quarter if that is shorter.
  bool is_near_end(int64_t time, int64_t usual = kUsualWarning) const {
    return not_after - time < std::min(usual, lifetime() / 4);
  }
  Window overlap(const Window& other) const;
};

int64_t unix_now();
std::string format_time(int64_t unix_seconds);  // RFC 3339, UTC

// A date that cannot be read gives a window that holds no time.
Window window_of(const X509* certificate);

std::string subject_of(const X509* certificate);  // RFC 2253, with control characters escaped
std::string issuer_of(const X509* certificate);
std::string print_name(const X509_NAME* name);
std::string common_name_of(const X509* certificate);  // the last, or empty
std::string common_name_of(const X509_NAME* subject);
std::string organization_of(const X509* certificate);  // the first, or empty
std::string sha256_of(const X509* certificate);        // of the DER, in lower-case hex

std::optional<std::string> to_utf8(const ASN1_STRING* value);

// The DNS names and IP addresses, in order. Bytes that are not printable ASCII become `?`.
std::vector<std::string> sans_of(const X509* certificate);
std::vector<std::string> sans_of(const GENERAL_NAMES* names);

// Whether a Kubernetes client that dials `host` accepts the name: SANs only, whole-label wildcards.
bool names_host(X509* certificate, const std::string& host);

bool matches_key(const X509* certificate, const EVP_PKEY* key);

CertificatePtr share(X509* certificate);
KeyPtr share(const KeyPtr& key);
std::vector<CertificatePtr> share(const std::vector<CertificatePtr>& certificates);

// The decoded extension, or null if it is absent, repeated or malformed.
template <class T, auto Free>
Handle<T, Free> extension_of(const X509* certificate, int nid) {
  return Handle<T, Free>(static_cast<T*>(X509_get_ext_d2i(certificate, nid, nullptr, nullptr)));
}

}  // namespace kubefront::tls
