#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tls/pki.h"

// Which of our client CAs the apiservers trust. No clock and no socket in here.
namespace kubefront::trust {

// From the least trust to the most.
enum class Standing : uint8_t {
  kDropped,
  kInDoubt,  // a CA has been dropped, and nothing tells whether it is this one
  kListed,   // a CA of its name is trusted
  kProven,   // its witness logs in
};

// What one apiserver has shown.
struct CaEvidence {
  // Subjects, one for each CA that it takes clients or front proxies from. Empty if it names none.
  std::vector<std::string> listed;
  // For each of our client CAs, whether its witness logged in. Nothing if it has none.
  std::vector<std::optional<bool>> witnesses;
};

struct CaVerdict {
  // A CA counts for as long as any apiserver trusts it.
  void merge(const CaVerdict& other);
  // kListed for a CA that has not been judged.
  Standing standing_of(const tls::CertificatePtr& ca) const;

  bool operator==(const CaVerdict&) const = default;

  std::map<std::string, Standing> standings;  // by SHA-256, so that it outlasts a renewal
  std::set<std::string> lacking;              // the subjects of CAs that they trust and we lack
};

CaVerdict judge_client_cas(const tls::Pki& pki, const CaEvidence& evidence);

// All of kubeadm's CAs have one subject, so this adds its start and a part of its digest.
std::string describe_ca(const tls::CertificatePtr& ca);

// Something for the operator to mend.
struct CaProblem {
  enum class Kind : uint8_t { kDropped, kInDoubt, kLacking };

  bool operator==(const CaProblem&) const = default;

  Kind kind;
  std::string fact;
  std::string fix;
};

std::vector<CaProblem> problems_of(const tls::Pki& pki, const CaVerdict& verdict);

}  // namespace kubefront::trust
