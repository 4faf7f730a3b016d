#pragma once

#include <string>
#include <vector>

#include "tls/certificate.h"

// Makes keys, certificates and signing requests. Everything here throws Error.
namespace kubefront::tls {

enum class Role { kServer, kClient, kAuthority };

struct Profile {
  Role role = Role::kClient;
  std::string common_name;
  std::vector<std::string> sans;  // DNS names and IP addresses
  std::string organization;       // a client's group; may be empty
};

KeyPtr generate_ecdsa_key(const char* curve = "P-256");
KeyPtr generate_rsa_key(unsigned bits);

// Self-signed when `issuer` is null.
CertificatePtr sign_certificate(const Profile& profile, const Window& window, EVP_PKEY* key,
                                X509* issuer, EVP_PKEY* issuer_key);

RequestPtr make_request(const Profile& profile, EVP_PKEY* key);

// Of any bytes. `purpose` keeps a signature from passing for one of another kind, or for that of a
// certificate or a handshake.
std::string sign_text(std::string_view purpose, std::string_view text, EVP_PKEY* key);
bool is_signature(std::string_view signature, std::string_view purpose, std::string_view text,
                  EVP_PKEY* key);

// The name and SANs that a request asks for.
Profile profile_of(X509_REQ* request, Role role);

}  // namespace kubefront::tls
