#include "tls/chain_rules.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "tls/certificate.h"

namespace kubefront::tls {
namespace {

constexpr int kMinimumRsaBits = 1024;
constexpr int kKeyCertSignBit = 5;
constexpr int kKeyUsageBits = 9;

void free_certificate_list(STACK_OF(X509) * list) {
  sk_X509_free(list);
}

void free_object_list(STACK_OF(ASN1_OBJECT) * list) {
  sk_ASN1_OBJECT_free(list);
}

bool has_extension(const X509* certificate, int nid) {
  return X509_get_ext_by_NID(certificate, nid, -1) >= 0;
}

auto basic_constraints(const X509* certificate) {
  return extension_of<BASIC_CONSTRAINTS, BASIC_CONSTRAINTS_free>(certificate,
                                                                 NID_basic_constraints);
}

auto name_constraints(const X509* certificate) {
  return extension_of<NAME_CONSTRAINTS, NAME_CONSTRAINTS_free>(certificate, NID_name_constraints);
}

bool is_known_name_type(const GENERAL_NAME* name) {
  return name->type == GEN_DNS || name->type == GEN_IPADD || name->type == GEN_EMAIL ||
         name->type == GEN_URI;
}

// Returns whether there were any.
bool drop_unknown_subtrees(NAME_CONSTRAINTS& constraints) {
  bool dropped = false;
  for (auto* subtrees : {constraints.permittedSubtrees, constraints.excludedSubtrees}) {
    for (int i = sk_GENERAL_SUBTREE_num(subtrees) - 1; i >= 0; --i) {
      if (is_known_name_type(sk_GENERAL_SUBTREE_value(subtrees, i)->base)) continue;
      GENERAL_SUBTREE_free(sk_GENERAL_SUBTREE_delete(subtrees, i));
      dropped = true;
    }
  }
  return dropped;
}

bool is_acceptable_extension(const X509* certificate, int nid, bool critical) {
  switch (nid) {
    case NID_basic_constraints: return basic_constraints(certificate) != nullptr;
    case NID_key_usage:
      return extension_of<ASN1_BIT_STRING, ASN1_BIT_STRING_free>(certificate, nid) != nullptr;
    case NID_subject_alt_name: {
      const auto names = extension_of<GENERAL_NAMES, GENERAL_NAMES_free>(certificate, nid);
      for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
        if (is_known_name_type(sk_GENERAL_NAME_value(names.get(), i))) return true;
      }
      return names && !critical;
    }
    case NID_name_constraints: {
      const auto constraints = name_constraints(certificate);
      return constraints && !(critical && drop_unknown_subtrees(*constraints));
    }
    case NID_ext_key_usage:
    case NID_crl_distribution_points:
    case NID_certificate_policies:
    case NID_policy_constraints:
    case NID_policy_mappings:
    case NID_inhibit_any_policy: return true;
    default: return !critical;
  }
}

// By name, since OpenSSL has it only from 3.5.
bool is_ml_dsa(const char* name) {
  return name != nullptr && std::string_view(name).starts_with("ML-DSA-");
}

bool is_accepted_key(const EVP_PKEY* key) {
  switch (EVP_PKEY_get_base_id(key)) {
    case EVP_PKEY_RSA: return EVP_PKEY_get_bits(key) >= kMinimumRsaBits;
    case EVP_PKEY_ED25519: return true;
    case EVP_PKEY_EC: {
      std::array<char, 32> name{};
      if (EVP_PKEY_get_group_name(key, name.data(), name.size(), nullptr) != 1) return false;
      const std::string_view curve = name.data();
      return curve == SN_X9_62_prime256v1 || curve == SN_secp384r1 || curve == SN_secp521r1 ||
             curve == SN_secp224r1;
    }
    default: return is_ml_dsa(EVP_PKEY_get0_type_name(key));
  }
}

bool has_accepted_algorithm(X509* certificate) {
  switch (X509_get_signature_nid(certificate)) {
    case NID_sha256WithRSAEncryption:
    case NID_sha384WithRSAEncryption:
    case NID_sha512WithRSAEncryption:
    case NID_ecdsa_with_SHA256:
    case NID_ecdsa_with_SHA384:
    case NID_ecdsa_with_SHA512:
    case NID_ED25519: return true;
    case NID_rsassaPss: {
      // The TLS flag means SHA-2, the same hash in the mask, and a salt of the hash's size.
      uint32_t flags = 0;
      int digest = NID_undef;
      return X509_get_signature_info(certificate, &digest, nullptr, nullptr, &flags) == 1 &&
             (flags & X509_SIG_INFO_TLS) != 0 && digest != NID_sha1;
    }
    default: return is_ml_dsa(OBJ_nid2ln(X509_get_signature_nid(certificate)));
  }
}

bool meets_path_length(const X509* ca, size_t intermediates_below) {
  const auto constraints = basic_constraints(ca);
  if (!constraints || constraints->pathlen == nullptr) return true;
  return static_cast<long>(intermediates_below) <= ASN1_INTEGER_get(constraints->pathlen);
}

bool meets_name_constraints(const X509* ca, std::span<X509* const> below) {
  const auto constraints = name_constraints(ca);
  if (!constraints) return true;
  drop_unknown_subtrees(*constraints);
  return std::all_of(below.begin(), below.end(), [&](X509* certificate) {
    if (!has_extension(certificate, NID_subject_alt_name)) return true;
    X509_get_extension_flags(certificate);  // decodes the SANs that the check reads
    return NAME_CONSTRAINTS_check(certificate, constraints.get()) == X509_V_OK;
  });
}

bool meets_policies(std::span<X509* const> path) {
  const bool constrained = std::any_of(path.begin(), path.end() - 1, [](const X509* certificate) {
    return has_extension(certificate, NID_policy_constraints) ||
           has_extension(certificate, NID_policy_mappings);
  });
  if (!constrained) return true;
  const Handle<STACK_OF(X509), free_certificate_list> list(sk_X509_new_null());
  for (X509* certificate : path) sk_X509_push(list.get(), certificate);
  const Handle<STACK_OF(ASN1_OBJECT), free_object_list> any(sk_ASN1_OBJECT_new_null());
  sk_ASN1_OBJECT_push(any.get(), OBJ_nid2obj(NID_any_policy));
  X509_POLICY_TREE* tree = nullptr;
  int is_explicit = 0;
  const int result = X509_policy_check(&tree, &is_explicit, list.get(), any.get(), 0);
  const Handle<X509_POLICY_TREE, X509_policy_tree_free> owner(tree);
  return result == X509_PCY_TREE_VALID;
}

}  // namespace

bool is_well_formed(const X509* certificate) {
  if (ASN1_STRING_type(X509_get0_serialNumber(certificate)) == V_ASN1_NEG_INTEGER) return false;
  const int count = X509_get_ext_count(certificate);
  // Go reads extensions in version 3 only; elsewhere the two of us would see different things.
  if (count > 0 && X509_get_version(certificate) != X509_VERSION_3) return false;
  for (int i = 0; i < count; ++i) {
    auto* extension = X509_get_ext(certificate, i);  // const from OpenSSL 4.0
    const ASN1_OBJECT* id = X509_EXTENSION_get_object(extension);
    const bool critical = X509_EXTENSION_get_critical(extension) != 0;
    if (X509_get_ext_by_OBJ(certificate, id, i) >= 0) return false;
    if (!is_acceptable_extension(certificate, OBJ_obj2nid(id), critical)) return false;
  }
  return true;
}

bool allows(const X509* certificate, Usage usage) {
  if (usage == Usage::kAny || !has_extension(certificate, NID_ext_key_usage)) return true;
  const auto usages =
      extension_of<EXTENDED_KEY_USAGE, EXTENDED_KEY_USAGE_free>(certificate, NID_ext_key_usage);
  if (!usages) return false;
  const int wanted = usage == Usage::kClient ? NID_client_auth : NID_server_auth;
  const int count = sk_ASN1_OBJECT_num(usages.get());
  for (int i = 0; i < count; ++i) {
    const int nid = OBJ_obj2nid(sk_ASN1_OBJECT_value(usages.get(), i));
    if (nid == wanted || nid == NID_anyExtendedKeyUsage) return true;
  }
  return count == 0;
}

bool may_sign_certificates(const X509* certificate, bool is_anchor) {
  const auto constraints = basic_constraints(certificate);
  const bool is_old_root = is_anchor && X509_get_version(certificate) != X509_VERSION_3;
  if (constraints ? constraints->ca == 0 : !is_old_root) return false;
  const auto usage =
      extension_of<ASN1_BIT_STRING, ASN1_BIT_STRING_free>(certificate, NID_key_usage);
  for (int bit = 0; usage && bit < kKeyUsageBits; ++bit) {
    if (ASN1_BIT_STRING_get_bit(usage.get(), bit) != 0) {
      return ASN1_BIT_STRING_get_bit(usage.get(), kKeyCertSignBit) != 0;
    }
  }
  return true;
}

bool names_issuer(const X509* child, const X509* issuer) {
  const auto der = [](const X509_NAME* name) {
    const unsigned char* bytes = nullptr;
    size_t size = 0;
    X509_NAME_get0_der(name, &bytes, &size);
    return std::string_view(reinterpret_cast<const char*>(bytes), size);
  };
  return der(X509_get_issuer_name(child)) == der(X509_get_subject_name(issuer));
}

bool is_signed_by(X509* child, const X509* issuer) {
  EVP_PKEY* key = X509_get0_pubkey(issuer);
  return key != nullptr && is_accepted_key(key) && has_accepted_algorithm(child) &&
         X509_verify(child, key) == 1;
}

bool meets_constraints(std::span<X509* const> path) {
  for (size_t i = 1; i < path.size(); ++i) {
    if (!meets_path_length(path[i], i - 1)) return false;
    if (!meets_name_constraints(path[i], path.first(i))) return false;
  }
  return meets_policies(path);
}

}  // namespace kubefront::tls
