#include "tls/ecdsa_twin.h"

#include <openssl/ec.h>
#include <openssl/err.h>

#include <algorithm>

namespace kubefront::tls {
namespace {

using NumberPtr = Handle<BIGNUM, BN_free>;

template <class T>
std::string der_of(int (*encode)(const T*, unsigned char**), const T* value) {
  std::string der(static_cast<size_t>(std::max(encode(value, nullptr), 0)), '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  encode(value, &out);
  return der;
}

std::string with_tag(int tag, const std::string& content) {
  const int constructed = tag == V_ASN1_SEQUENCE ? 1 : 0;
  const auto size = static_cast<int>(content.size());
  std::string head(static_cast<size_t>(ASN1_object_size(constructed, size, tag) - size), '\0');
  auto* out = reinterpret_cast<unsigned char*>(head.data());
  ASN1_put_object(&out, constructed, size, tag, V_ASN1_UNIVERSAL);
  return head + content;
}

// A signature does not name its curve, but its numbers are about as long as that curve's order.
const BIGNUM* order_for(const ECDSA_SIG* signature) {
  using GroupPtr = Handle<EC_GROUP, EC_GROUP_free>;
  static const std::array groups{GroupPtr(EC_GROUP_new_by_curve_name(NID_secp224r1)),
                                 GroupPtr(EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1)),
                                 GroupPtr(EC_GROUP_new_by_curve_name(NID_secp384r1)),
                                 GroupPtr(EC_GROUP_new_by_curve_name(NID_secp521r1))};
  for (const GroupPtr& group : groups) {
    const BIGNUM* order = group ? EC_GROUP_get0_order(group.get()) : nullptr;
    if (order != nullptr && BN_cmp(ECDSA_SIG_get0_r(signature), order) < 0 &&
        BN_cmp(ECDSA_SIG_get0_s(signature), order) < 0) {
      return order;
    }
  }
  return nullptr;
}

// Empty if it is no ECDSA signature.
std::string twin_of(const ASN1_BIT_STRING* bits) {
  const unsigned char* in = ASN1_STRING_get0_data(bits);
  const Handle<ECDSA_SIG, ECDSA_SIG_free> signature(
      d2i_ECDSA_SIG(nullptr, &in, ASN1_STRING_length(bits)));
  const BIGNUM* order = signature ? order_for(signature.get()) : nullptr;
  if (order == nullptr) return {};
  NumberPtr r(BN_dup(ECDSA_SIG_get0_r(signature.get())));
  NumberPtr s(BN_new());
  if (!r || !s || BN_sub(s.get(), order, ECDSA_SIG_get0_s(signature.get())) != 1) {
    throw std::bad_alloc();
  }
  ECDSA_SIG_set0(signature.get(), r.release(), s.release());
  return der_of(i2d_ECDSA_SIG, signature.get());
}

}  // namespace

std::optional<Sha256> twin_sha256(const X509* certificate) {
  int key_type = NID_undef;
  OBJ_find_sigid_algs(X509_get_signature_nid(certificate), nullptr, &key_type);
  if (key_type != NID_X9_62_id_ecPublicKey) return std::nullopt;
  const ASN1_BIT_STRING* bits = nullptr;
  X509_get0_signature(&bits, nullptr, certificate);
  const std::string twin = twin_of(bits);
  ERR_clear_error();
  if (twin.empty()) return std::nullopt;

  // A certificate is a sequence that ends in its signature. Parsing a copy would cost far more.
  const std::string der = der_of(i2d_X509, certificate);
  const auto* content = reinterpret_cast<const unsigned char*>(der.data());
  long size = 0;  // NOLINT(google-runtime-int): OpenSSL's type
  int tag = 0;
  int tag_class = 0;
  ASN1_get_object(&content, &size, &tag, &tag_class, std::ssize(der));
  const size_t kept = static_cast<size_t>(size) - der_of(i2d_ASN1_BIT_STRING, bits).size();
  return sha256(with_tag(V_ASN1_SEQUENCE, der.substr(der.size() - static_cast<size_t>(size), kept) +
                                              with_tag(V_ASN1_BIT_STRING, '\0' + twin)));
}

}  // namespace kubefront::tls
