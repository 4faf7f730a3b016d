#include "certs/key_type.h"

#include <fmt/core.h>

#include "files/error.h"
#include "tls/signing.h"

namespace kubefront::certs {

std::vector<std::string> key_types() {
  return {"ecdsa", "rsa", "ecdsa-p256", "ecdsa-p384", "rsa-2048", "rsa-3072", "rsa-4096"};
}

tls::KeyPtr generate_key(const std::string& type) {
  if (type == "ecdsa" || type == "ecdsa-p256") return tls::generate_ecdsa_key("P-256");
  if (type == "ecdsa-p384") return tls::generate_ecdsa_key("P-384");
  if (type == "rsa" || type == "rsa-2048") return tls::generate_rsa_key(2048);
  if (type == "rsa-3072") return tls::generate_rsa_key(3072);
  if (type == "rsa-4096") return tls::generate_rsa_key(4096);
  throw Error(fmt::format("cannot make a key of type {}; choose one with --key-type", type));
}

std::string key_type_of(const X509* certificate) {
  const EVP_PKEY* key = X509_get0_pubkey(certificate);
  switch (key != nullptr ? EVP_PKEY_get_base_id(key) : EVP_PKEY_NONE) {
    case EVP_PKEY_EC: return fmt::format("ecdsa-p{}", EVP_PKEY_get_bits(key));
    case EVP_PKEY_RSA: return fmt::format("rsa-{}", EVP_PKEY_get_bits(key));
    case EVP_PKEY_ED25519: return "ed25519";
    default: {
      const char* name = key != nullptr ? EVP_PKEY_get0_type_name(key) : nullptr;
      return name != nullptr ? name : "unknown";
    }
  }
}

}  // namespace kubefront::certs
