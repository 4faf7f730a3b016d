#include "tls/identity.h"

#include <openssl/err.h>

#include <algorithm>
#include <string_view>

#include "tls/chain.h"
#include "tls/digest.h"

namespace kubefront::tls {
namespace {

// 1.3.6.1.4.1.57683.2, Kubernetes' attribute for a user's UID.
constexpr std::string_view kUidOid = "\x2b\x06\x01\x04\x01\x83\xc2\x53\x02";

bool is_uid(const ASN1_OBJECT* type) {
  return std::string_view(reinterpret_cast<const char*>(OBJ_get0_data(type)), OBJ_length(type)) ==
         kUidOid;
}

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

// Go also lets `*` and `&` into a PrintableString.
bool is_printable(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         std::string_view(" '()+,-./:=?*&").find(c) != std::string_view::npos;
}

// Nothing for a string that would make Go refuse the certificate.
std::optional<std::string> decode(const ASN1_STRING* value) {
  std::optional<std::string> text = to_utf8(value);
  if (!text) return text;
  const auto only = [&](auto is_allowed) {
    return std::all_of(text->begin(), text->end(), is_allowed) ? text : std::nullopt;
  };
  switch (ASN1_STRING_type(value)) {
    case V_ASN1_UTF8STRING:
    case V_ASN1_T61STRING: return text;  // read as Latin-1
    case V_ASN1_BMPSTRING:
      if (text->ends_with('\0')) text->pop_back();
      return text;
    case V_ASN1_PRINTABLESTRING: return only(is_printable);
    case V_ASN1_IA5STRING: return only([](unsigned char c) { return c < 0x80; });
    case V_ASN1_NUMERICSTRING: return only([](char c) { return c == ' ' || is_digit(c); });
    default: return std::nullopt;
  }
}

// HTTP would trim `system:masters ` into another group.
bool survives_as_header(std::string_view text) {
  return !text.starts_with(' ') && !text.ends_with(' ') &&
         std::none_of(text.begin(), text.end(),
                      [](unsigned char c) { return c < 0x20 || c == 0x7f; });
}

std::optional<Identity> read_subject(const X509_NAME* subject) {
  Identity identity;
  for (int i = 0; i < X509_NAME_entry_count(subject); ++i) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(subject, i);
    std::optional<std::string> text = decode(X509_NAME_ENTRY_get_data(entry));
    if (!text) return std::nullopt;
    const ASN1_OBJECT* type = X509_NAME_ENTRY_get_object(entry);
    const int nid = OBJ_obj2nid(type);
    if (nid == NID_commonName) {
      identity.user = std::move(*text);
    } else if (nid == NID_organizationName) {
      // The apiserver drops an empty group header.
      if (!text->empty()) identity.groups.push_back(std::move(*text));
    } else if (is_uid(type)) {
      if (text->empty() || !identity.uid.empty()) return std::nullopt;
      identity.uid = std::move(*text);
    }
  }
  const bool valid =
      !identity.user.empty() && survives_as_header(identity.user) &&
      survives_as_header(identity.uid) &&
      std::all_of(identity.groups.begin(), identity.groups.end(), survives_as_header);
  if (!valid) return std::nullopt;
  return identity;
}

}  // namespace

ClientVerifier::ClientVerifier(const std::vector<CertificatePtr>& anchors)
    : anchors_(share(anchors)) {
  for (const CertificatePtr& anchor : anchors_) ids_.push_back(DigestHash()(sha256(anchor.get())));
}

bool ClientVerifier::has_anchor(uint64_t anchor) const {
  return std::ranges::count(ids_, anchor) > 0;
}

std::optional<Identity> ClientVerifier::verify(const std::vector<CertificatePtr>& presented) const {
  const std::optional<Chain> chain = find_chain(presented, anchors_, Usage::kClient);
  if (!chain) return std::nullopt;
  ERR_set_mark();
  std::optional<Identity> identity = read_subject(X509_get_subject_name(presented.front().get()));
  ERR_pop_to_mark();
  if (!identity) return std::nullopt;
  identity->credential_id = "X509SHA256=" + sha256_of(presented.front().get());
  identity->window = chain->window;
  for (size_t i = 0; i < anchors_.size(); ++i) {
    if (anchors_[i].get() == chain->path.back()) identity->anchor = ids_[i];
  }
  return identity;
}

Rejection ClientVerifier::explain(const std::vector<CertificatePtr>& presented) const {
  if (find_chain(presented, anchors_, Usage::kAny)) {
    return find_chain(presented, anchors_, Usage::kClient) ? Rejection::kInvalidSubject
                                                           : Rejection::kWrongUsage;
  }
  X509* leaf = presented.front().get();
  ERR_set_mark();
  const bool is_ours = std::ranges::any_of(anchors_, [leaf](const CertificatePtr& anchor) {
    return names_issuer(leaf, anchor.get()) &&
           X509_verify(leaf, X509_get0_pubkey(anchor.get())) == 1;
  });
  ERR_pop_to_mark();
  return is_ours ? Rejection::kInvalidChain : Rejection::kUnknownAuthority;
}

}  // namespace kubefront::tls
