#include "tls/signing.h"

#include <fmt/core.h>
#include <openssl/err.h>

#include "files/error.h"

namespace kubefront::tls {
namespace {

constexpr int kSerialBits = 127;

void free_extensions(X509_EXTENSIONS* extensions) {
  sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
}

using ExtensionsPtr = Handle<X509_EXTENSIONS, free_extensions>;
using DigestPtr = Handle<EVP_MD_CTX, EVP_MD_CTX_free>;
using ExtensionPtr = Handle<X509_EXTENSION, X509_EXTENSION_free>;

void require(bool succeeded, const char* action) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  throw Error(fmt::format("cannot {}: {}", action, reason != nullptr ? reason : "OpenSSL failed"));
}

ExtensionPtr make_extension(int nid, const char* value, X509V3_CTX* context = nullptr) {
  ExtensionPtr extension(X509V3_EXT_nconf_nid(nullptr, context, nid, value));
  require(extension != nullptr, "make a certificate extension");
  return extension;
}

// Built from parts, not from OpenSSL's configuration syntax, where a name could add another.
ExtensionPtr make_san_extension(const std::vector<std::string>& sans) {
  const Handle<GENERAL_NAMES, GENERAL_NAMES_free> names(GENERAL_NAMES_new());
  for (const std::string& san : sans) {
    const Handle<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> address(a2i_IPADDRESS(san.c_str()));
    GENERAL_NAME* name =
        a2i_GENERAL_NAME(nullptr, nullptr, nullptr, address ? GEN_IPADD : GEN_DNS, san.c_str(), 0);
    require(name != nullptr && sk_GENERAL_NAME_push(names.get(), name) > 0, "add a SAN");
  }
  ExtensionPtr extension(X509V3_EXT_i2d(NID_subject_alt_name, 0, names.get()));
  require(extension != nullptr, "encode the SANs");
  return extension;
}

ExtensionsPtr make_extensions(const Profile& profile, const EVP_PKEY* key) {
  ExtensionsPtr extensions(sk_X509_EXTENSION_new_null());
  const auto add = [&](ExtensionPtr extension) {
    require(sk_X509_EXTENSION_push(extensions.get(), extension.release()) > 0, "add an extension");
  };
  const bool is_ca = profile.role == Role::kAuthority;
  std::string key_usage = "critical,digitalSignature";
  if (EVP_PKEY_get_base_id(key) == EVP_PKEY_RSA) key_usage += ",keyEncipherment";
  if (is_ca) key_usage += ",keyCertSign";
  add(make_extension(NID_key_usage, key_usage.c_str()));
  add(make_extension(NID_basic_constraints, is_ca ? "critical,CA:TRUE" : "critical,CA:FALSE"));
  if (!is_ca) {
    add(make_extension(NID_ext_key_usage,
                       profile.role == Role::kServer ? "serverAuth" : "clientAuth"));
  }
  if (!profile.sans.empty()) add(make_san_extension(profile.sans));
  return extensions;
}

Handle<X509_NAME, X509_NAME_free> make_subject(const Profile& profile) {
  Handle<X509_NAME, X509_NAME_free> subject(X509_NAME_new());
  const auto add = [&subject](int nid, const std::string& text) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
    require(X509_NAME_add_entry_by_NID(subject.get(), nid, MBSTRING_UTF8, bytes,
                                       static_cast<int>(text.size()), -1, 0) == 1,
            "set the subject");
  };
  if (!profile.organization.empty()) add(NID_organizationName, profile.organization);
  add(NID_commonName, profile.common_name);
  return subject;
}

void set_random_serial(X509* certificate) {
  const Handle<BIGNUM, BN_free> serial(BN_new());
  require(serial && BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
              BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr,
          "choose a serial number");
}

// Lets clients tell apart two CAs of one name during a rotation.
void add_key_identifiers(X509* certificate, X509* issuer) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const auto add = [&](int nid, const char* value) {
    require(X509_add_ext(certificate, make_extension(nid, value, &context).get(), -1) == 1,
            "add a key identifier");
  };
  add(NID_subject_key_identifier, "hash");
  if (issuer != nullptr && X509_get0_subject_key_id(issuer) != nullptr) {
    add(NID_authority_key_identifier, "keyid");
  }
}

const EVP_MD* digest_for(const EVP_PKEY* key) {
  // Ed25519 and ML-DSA sign the message itself.
  const int type = EVP_PKEY_get_base_id(key);
  return type == EVP_PKEY_RSA || type == EVP_PKEY_RSA_PSS || type == EVP_PKEY_EC ? EVP_sha256()
                                                                                 : nullptr;
}

std::vector<unsigned char> message_of(std::string_view purpose, std::string_view text) {
  const std::string message = fmt::format("kubefront {}\n{}", purpose, text);
  return {message.begin(), message.end()};
}

}  // namespace

KeyPtr generate_ecdsa_key(const char* curve) {
  KeyPtr key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", curve));
  require(key != nullptr, "generate an ECDSA key");
  return key;
}

KeyPtr generate_rsa_key(unsigned bits) {
  KeyPtr key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", size_t{bits}));
  require(key != nullptr, "generate an RSA key");
  return key;
}

CertificatePtr sign_certificate(const Profile& profile, const Window& window, EVP_PKEY* key,
                                X509* issuer, EVP_PKEY* issuer_key) {
  CertificatePtr owner(X509_new());
  X509* certificate = owner.get();
  require(certificate != nullptr, "make a certificate");
  set_random_serial(certificate);
  require(X509_set_subject_name(certificate, make_subject(profile).get()) == 1, "set the subject");
  const X509_NAME* issuer_name = X509_get_subject_name(issuer != nullptr ? issuer : certificate);
  require(X509_set_version(certificate, X509_VERSION_3) == 1 &&
              X509_set_issuer_name(certificate, issuer_name) == 1 &&
              ASN1_TIME_set(X509_getm_notBefore(certificate), window.not_before) != nullptr &&
              ASN1_TIME_set(X509_getm_notAfter(certificate), window.not_after) != nullptr &&
              X509_set_pubkey(certificate, key) == 1,
          "fill in a certificate");
  const ExtensionsPtr extensions = make_extensions(profile, key);
  for (int i = 0; i < sk_X509_EXTENSION_num(extensions.get()); ++i) {
    require(X509_add_ext(certificate, sk_X509_EXTENSION_value(extensions.get(), i), -1) == 1,
            "add an extension");
  }
  add_key_identifiers(certificate, issuer);
  EVP_PKEY* signer = issuer != nullptr ? issuer_key : key;
  require(X509_sign(certificate, signer, digest_for(signer)) > 0, "sign a certificate");
  return owner;
}

RequestPtr make_request(const Profile& profile, EVP_PKEY* key) {
  RequestPtr request(X509_REQ_new());
  require(request != nullptr, "make a signing request");
  require(X509_REQ_set_subject_name(request.get(), make_subject(profile).get()) == 1 &&
              X509_REQ_set_pubkey(request.get(), key) == 1 &&
              X509_REQ_add_extensions(request.get(), make_extensions(profile, key).get()) == 1 &&
              X509_REQ_sign(request.get(), key, digest_for(key)) > 0,
          "sign a signing request");
  return request;
}

std::string sign_text(std::string_view purpose, std::string_view text, EVP_PKEY* key) {
  const std::vector<unsigned char> message = message_of(purpose, text);
  const DigestPtr context(EVP_MD_CTX_new());
  std::string signature(static_cast<size_t>(EVP_PKEY_get_size(key)), '\0');
  size_t size = signature.size();
  require(EVP_DigestSignInit(context.get(), nullptr, digest_for(key), nullptr, key) == 1 &&
              EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()),
                             &size, message.data(), message.size()) == 1,
          "sign");
  signature.resize(size);
  return signature;
}

bool is_signature(std::string_view signature, std::string_view purpose, std::string_view text,
                  EVP_PKEY* key) {
  const std::vector<unsigned char> message = message_of(purpose, text);
  const DigestPtr context(EVP_MD_CTX_new());
  const bool holds =
      key != nullptr &&
      EVP_DigestVerifyInit(context.get(), nullptr, digest_for(key), nullptr, key) == 1 &&
      EVP_DigestVerify(context.get(), reinterpret_cast<const unsigned char*>(signature.data()),
                       signature.size(), message.data(), message.size()) == 1;
  ERR_clear_error();
  return holds;
}

Profile profile_of(X509_REQ* request, Role role) {
  const ExtensionsPtr extensions(X509_REQ_get_extensions(request));
  const Handle<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509V3_get_d2i(extensions.get(), NID_subject_alt_name, nullptr, nullptr)));
  return {role, common_name_of(X509_REQ_get_subject_name(request)), sans_of(names.get())};
}

}  // namespace kubefront::tls
