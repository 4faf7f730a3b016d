#include "tls/chain.h"

#include <openssl/err.h>

#include <algorithm>
#include <tuple>

namespace kubefront::tls {
namespace {

constexpr int kMaxSignatureChecks = 100;  // as in Go

// Searches from the anchors down, so that signatures are only ever checked with trusted keys: a
// stranger cannot make us compute with a huge key of their own.
class Search {
 public:
  Search(std::span<X509* const> presented, Usage usage)
      : leaf_(presented.front()), intermediates_(presented.subspan(1)), usage_(usage) {}

  std::optional<Chain> run(const std::vector<CertificatePtr>& anchors) {
    for (const CertificatePtr& anchor : anchors) {
      if (is_leaf(anchor.get())) best_ = Chain{{leaf_}, leaf_window_};
    }
    for (const CertificatePtr& anchor : anchors) descend(anchor.get());
    // Last, so that a stranger's extensions are never decoded.
    if (!best_ || !is_usable(leaf_)) return std::nullopt;
    return std::move(best_);
  }

 private:
  bool is_usable(const X509* certificate) const {
    return is_well_formed(certificate) && allows(certificate, usage_);
  }

  bool is_leaf(const X509* certificate) const {
    // The serial settles nearly every case without the digest that X509_cmp computes.
    return ASN1_INTEGER_cmp(X509_get0_serialNumber(certificate), X509_get0_serialNumber(leaf_)) ==
               0 &&
           sha256_of(certificate) == sha256_of(leaf_);
  }

  // NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxSignatureChecks
  void descend(X509* issuer) {
    if (is_finished() || !signs_any_by_name(issuer)) return;
    if (!is_usable(issuer) || !may_sign_certificates(issuer, issuers_.empty())) return;
    issuers_.push_back(issuer);
    if (names_issuer(leaf_, issuer) && check_signature(leaf_, issuer)) consider_path();
    for (X509* child : intermediates_) {
      if (is_finished()) break;
      if (names_issuer(child, issuer) && !is_on_path(child) && check_signature(child, issuer)) {
        descend(child);
      }
    }
    issuers_.pop_back();
  }

  bool signs_any_by_name(const X509* issuer) const {
    return names_issuer(leaf_, issuer) ||
           std::any_of(intermediates_.begin(), intermediates_.end(),
                       [&](const X509* child) { return names_issuer(child, issuer); });
  }

  // By name and key, so that cross-signed copies make no loop.
  bool is_on_path(const X509* candidate) const {
    return std::any_of(issuers_.begin(), issuers_.end(), [&](const X509* issuer) {
      return X509_subject_name_cmp(issuer, candidate) == 0 &&
             ASN1_STRING_cmp(X509_get0_pubkey_bitstr(issuer), X509_get0_pubkey_bitstr(candidate)) ==
                 0;
    });
  }

  bool check_signature(X509* child, const X509* issuer) {
    return ++signature_checks_ <= kMaxSignatureChecks && is_signed_by(child, issuer);
  }

  void consider_path() {
    Chain chain{{leaf_}, leaf_window_};
    chain.path.insert(chain.path.end(), issuers_.rbegin(), issuers_.rend());
    if (!meets_constraints(chain.path)) return;
    for (const X509* issuer : issuers_) chain.window = chain.window.overlap(window_of(issuer));
    if (!best_ || rank(chain.window) > rank(best_->window)) best_ = std::move(chain);
  }

  std::tuple<bool, bool, int64_t> rank(const Window& window) const {
    return {window.contains(now_), window.not_before <= window.not_after, window.not_after};
  }

  bool is_finished() const {
    return signature_checks_ >= kMaxSignatureChecks ||
           (best_ && rank(best_->window) == rank(leaf_window_));
  }

  X509* leaf_;
  std::span<X509* const> intermediates_;
  Usage usage_;
  Window leaf_window_ = window_of(leaf_);
  int64_t now_ = unix_now();
  std::vector<X509*> issuers_;  // the anchor first
  int signature_checks_ = 0;
  std::optional<Chain> best_;
};

}  // namespace

std::optional<Chain> find_chain(std::span<X509* const> presented,
                                const std::vector<CertificatePtr>& anchors, Usage usage) {
  if (presented.empty()) return std::nullopt;
  // Failed signature checks queue errors, which this thread's next TLS call would take for its own.
  ERR_set_mark();
  std::optional<Chain> chain = Search(presented, usage).run(anchors);
  ERR_pop_to_mark();
  return chain;
}

std::optional<Chain> find_chain(const std::vector<CertificatePtr>& presented,
                                const std::vector<CertificatePtr>& anchors, Usage usage) {
  std::vector<X509*> borrowed;
  borrowed.reserve(presented.size());
  for (const CertificatePtr& certificate : presented) borrowed.push_back(certificate.get());
  return find_chain(borrowed, anchors, usage);
}

}  // namespace kubefront::tls
