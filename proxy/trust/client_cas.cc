#include "proxy/trust/client_cas.h"

#include <fmt/core.h>

#include <algorithm>

#include "tls/certificate.h"
#include "tls/chain_rules.h"

namespace kubefront::trust {
namespace {

bool is_root(const tls::CertificatePtr& ca) {
  return tls::names_issuer(ca.get(), ca.get());
}

class Judge {
 public:
  Judge(const tls::Pki& pki, const CaEvidence& evidence) : pki_(pki), evidence_(evidence) {}

  CaVerdict verdict() const {
    CaVerdict verdict{.lacking = lacking()};
    for (size_t i = 0; i < pki_.client_cas.size(); ++i) {
      const tls::CertificatePtr& ca = pki_.client_cas[i];
      const std::optional<bool> witness = evidence_.witnesses.at(i);
      verdict.standings[tls::sha256_of(ca.get())] =
          witness ? (*witness ? Standing::kProven : Standing::kDropped)
                  : by_name(ca, !verdict.lacking.empty());
    }
    return verdict;
  }

 private:
  size_t times_listed(const std::string& subject) const {
    return std::ranges::count(evidence_.listed, subject);
  }

  // Our CAs of that subject which pass `test`, given each with its witness's answer.
  template <class Test>
  std::vector<const X509*> ours(const std::string& subject, const Test& test) const {
    std::vector<const X509*> found;
    for (size_t i = 0; i < pki_.client_cas.size(); ++i) {
      const tls::CertificatePtr& ca = pki_.client_cas[i];
      if (tls::subject_of(ca.get()) == subject && test(ca, evidence_.witnesses.at(i)))
        found.push_back(ca.get());
    }
    return found;
  }

  // A CA that was renewed with its key is one CA, whichever of its certificates a file holds.
  static size_t count_keys(const std::vector<const X509*>& cas) {
    return std::ranges::count_if(cas, [&](const X509* ca) {
      return ca == *std::ranges::find_if(cas, [ca](const X509* other) {
               return tls::matches_key(other, X509_get0_pubkey(ca));
             });
    });
  }

  // Each proven root accounts for one entry of the list. The CAs with no witness share the rest.
  Standing by_name(const tls::CertificatePtr& ca, bool has_unknown_entries) const {
    if (evidence_.listed.empty()) return Standing::kListed;
    // Its clients may bring it along, as an intermediate of a CA on the list.
    if (!is_root(ca) && times_listed(tls::issuer_of(ca.get())) > 0) return Standing::kListed;
    const std::string subject = tls::subject_of(ca.get());
    const size_t proven =
        count_keys(ours(subject, [](const auto& each, std::optional<bool> witness) {
          return witness == true && is_root(each);
        }));
    const size_t unproven = count_keys(
        ours(subject, [](const auto&, std::optional<bool> witness) { return !witness; }));
    const size_t listed = times_listed(subject);
    if (listed >= proven + unproven) return Standing::kListed;
    return listed > proven || (!is_root(ca) && has_unknown_entries) ? Standing::kInDoubt
                                                                    : Standing::kDropped;
  }

  std::set<std::string> lacking() const {
    std::set<std::string> subjects;
    for (const std::string& subject : evidence_.listed) {
      const size_t held = ours(subject, [](const auto&, std::optional<bool> witness) {
                            return witness != false;
                          }).size();
      if (times_listed(subject) > held) subjects.insert(subject);
    }
    for (const auto& ca : pki_.front_proxy_cas) subjects.erase(tls::subject_of(ca.get()));
    if (pki_.front_proxy) {
      for (const auto& link : pki_.front_proxy->chain) subjects.erase(tls::issuer_of(link.get()));
    }
    return subjects;
  }

  const tls::Pki& pki_;
  const CaEvidence& evidence_;
};

}  // namespace

void CaVerdict::merge(const CaVerdict& other) {
  for (const auto& [digest, standing] : other.standings) {
    Standing& merged = standings.try_emplace(digest, standing).first->second;
    merged = std::max(merged, standing);
  }
  lacking.insert(other.lacking.begin(), other.lacking.end());
}

Standing CaVerdict::standing_of(const tls::CertificatePtr& ca) const {
  const auto found = standings.find(tls::sha256_of(ca.get()));
  return found == standings.end() ? Standing::kListed : found->second;
}

CaVerdict judge_client_cas(const tls::Pki& pki, const CaEvidence& evidence) {
  return Judge(pki, evidence).verdict();
}

std::string describe_ca(const tls::CertificatePtr& ca) {
  return fmt::format("{} (of {:.10}, SHA-256 {:.12})", tls::subject_of(ca.get()),
                     tls::format_time(tls::window_of(ca.get()).not_before),
                     tls::sha256_of(ca.get()));
}

std::vector<CaProblem> problems_of(const tls::Pki& pki, const CaVerdict& verdict) {
  using Kind = CaProblem::Kind;
  const char* const remove =
      "remove the old CA from the cluster's bundle, and run `kubefront certs renew`. If the set "
      "has "
      "a client-ca.crt that still holds it, remove it there too";
  std::vector<CaProblem> problems;
  for (const tls::CertificatePtr& ca : pki.client_cas) {
    const Standing standing = verdict.standing_of(ca);
    if (standing == Standing::kDropped) {
      problems.push_back(
          {Kind::kDropped,
           fmt::format(
               "no apiserver trusts the client CA {}, so kubefront refuses its certificates",
               describe_ca(ca)),
           fmt::format("if that is meant, {}", remove)});
    } else if (standing == Standing::kInDoubt) {
      problems.push_back(
          {Kind::kInDoubt,
           fmt::format(
               "the apiservers have dropped a client CA that may be {}. With no witness for "
               "it that cannot be known, so kubefront still accepts its certificates",
               describe_ca(ca)),
           remove});
    }
  }
  for (const std::string& subject : verdict.lacking) {
    problems.push_back(
        {Kind::kLacking,
         fmt::format(
             "an apiserver trusts a CA named {} that kubefront lacks, so its clients get 401 here",
             subject),
         "run `kubefront certs renew` with the apiservers' --client-ca-file as --ca-bundle in a "
         "rotation, or else as --client-ca"});
  }
  return problems;
}

}  // namespace kubefront::trust
