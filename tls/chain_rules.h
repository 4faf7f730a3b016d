#pragma once

#include <span>

#include "tls/handles.h"

// What Go's crypto/x509, and so every Kubernetes program, demands of a chain, dates apart.
// X509_verify_cert differs both ways: it takes SHA-1 and looser name matches, and it refuses
// anyExtendedKeyUsage and leaves whose key usage lacks digitalSignature.
namespace kubefront::tls {

enum class Usage { kClient, kServer, kAny };

// No negative serial, and no extension that is repeated, or critical and unknown.
bool is_well_formed(const X509* certificate);

// Extended key usage is absent, or lists `usage` or anyExtendedKeyUsage.
bool allows(const X509* certificate, Usage usage);

bool may_sign_certificates(const X509* certificate, bool is_anchor);

// The issuer's name matches byte for byte. Costs no signature check.
bool names_issuer(const X509* child, const X509* issuer);

// With an algorithm and a key that Go accepts.
bool is_signed_by(X509* child, const X509* issuer);

// Path lengths, name constraints and policies. `path` runs from the leaf to the anchor.
bool meets_constraints(std::span<X509* const> path);

}  // namespace kubefront::tls
