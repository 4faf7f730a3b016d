// Input: a certificate in DER. It is judged as it is, and again once our CA has signed it, which
// lets its names and extensions reach the code behind the signature check.
#include <openssl/err.h>

#include <algorithm>
#include <array>

#include "tests/fuzz/fuzz.h"
#include "tls/identity.h"
#include "tls/signing.h"

using namespace kubefront::tls;

namespace {

struct Authority {
  Authority() : key(generate_ecdsa_key()) {
    anchors.push_back(sign_certificate({Role::kAuthority, "ca"}, {0, unix_now() + 86400}, key.get(),
                                       nullptr, nullptr));
  }

  KeyPtr key;
  std::vector<CertificatePtr> anchors;
};

CertificatePtr decode(std::string_view der) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(der.data());
  return CertificatePtr(d2i_X509(nullptr, &bytes, static_cast<long>(der.size())));
}

CertificatePtr signed_by(const Authority& ca, CertificatePtr leaf) {
  X509_set_issuer_name(leaf.get(), X509_get_subject_name(ca.anchors[0].get()));
  if (X509_sign(leaf.get(), ca.key.get(), EVP_sha256()) <= 0) return nullptr;
  return CertificatePtr(X509_dup(leaf.get()));  // decoded afresh, as a handshake would
}

void require_header_safe(std::string_view name) {
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7F; };
  require(std::none_of(name.begin(), name.end(), is_control), "a name has no control character");
  require(!name.starts_with(' ') && !name.ends_with(' '), "HTTP would not trim a name");
}

std::vector<CertificatePtr> chain_of(const CertificatePtr& leaf) {
  std::vector<CertificatePtr> chain;
  chain.push_back(share(leaf.get()));
  return chain;
}

}  // namespace

void fuzz(std::string_view input) {
  static const Authority ca;
  static const ClientVerifier verifier(ca.anchors);
  ERR_clear_error();
  CertificatePtr leaf = decode(input);
  if (!leaf) return;
  require(!verifier.verify(chain_of(leaf)), "a foreign certificate is nobody");
  require(verifier.explain(chain_of(leaf)) == Rejection::kUnknownAuthority, "and is called so");
  require(subject_of(leaf.get()).find('\n') == std::string::npos, "a subject is one line");

  leaf = signed_by(ca, std::move(leaf));
  if (!leaf) return;
  require_header_safe(format_time(window_of(leaf.get()).not_after));
  for (const std::string& name : sans_of(leaf.get())) {
    require(name.find('\n') == std::string::npos, "a SAN prints as one line");
  }
  const std::optional<Identity> identity = verifier.verify(chain_of(leaf));
  if (!identity) {
    require(verifier.explain(chain_of(leaf)) != Rejection::kExpired, "dates are judged apart");
    return;
  }
  require(!identity->user.empty() && identity->user == common_name_of(leaf.get()),
          "the user is the last CN");
  require(identity->window.not_after <= window_of(ca.anchors[0].get()).not_after,
          "it ends with its CA");
  require_header_safe(identity->user);
  require_header_safe(identity->uid);
  for (const std::string& group : identity->groups) require_header_safe(group);
}
