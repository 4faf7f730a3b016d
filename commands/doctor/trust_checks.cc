#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "commands/doctor/checks.h"
#include "tls/witness.h"

// Whether we accept the same client CAs, and the same TLS, as the apiservers.
namespace kubefront::doctor {
namespace {

using tls::Policy;
using trust::Standing;

void report_unchecked(const char* check, const Reporter& reporter) {
  reporter.not_checked(check, "no apiserver has answered that question",
                       "mend any error above, and run this again");
}

void check_witness(const Setup& setup, const tls::CertificatePtr& ca, const Reporter& reporter) {
  if (tls::witness_of(ca, setup.pki->witnesses) != nullptr) return;
  reporter.warn(
      "client_ca",
      fmt::format(
          "{} has no witness, so it cannot be known whether the apiservers trust this CA or "
          "only another of its name{}",
          trust::describe_ca(ca),
          setup.pki->witness_problem.empty() ? "" : ": " + setup.pki->witness_problem),
      fmt::format("run `kubefront certs renew` where its key is; or add a client certificate of "
                  "that CA with no rights, and its key, to {}",
                  (setup.config.pki / tls::kWitnessFile).string()));
}

void check_agreement(const tls::CertificatePtr& ca, const std::vector<Backend>& backends,
                     const Reporter& reporter) {
  std::vector<std::string> without;
  for (const Backend& backend : backends) {
    if (backend.cas && backend.cas->standing_of(ca) == Standing::kDropped)
      without.push_back(backend.label);
  }
  if (without.empty()) return;
  reporter.warn(
      "client_ca",
      fmt::format("{} is not trusted by {}. kubefront accepts it while any apiserver does",
                  trust::describe_ca(ca), fmt::join(without, ", ")),
      "give every apiserver the same --client-ca-file");
}

// The running kubefront, which may be older or have other keys than this command.
void check_served_policy(const Setup& setup, Policy policy, const Reporter& reporter) {
  const files::HostPort address =
      setup.config.endpoint.value_or(setup.config.listen.front().on_this_host());
  const std::optional<Policy> excess =
      trust::try_handshakes({.address = address, .security = client::Security::kUnverifiedTls},
                            Policy::everything() - policy);
  if (!excess) {
    return reporter.not_checked(
        "tls_policy", fmt::format("what {} accepts, since it does not answer", address.to_string()),
        "start kubefront");
  }
  if (excess->empty()) return;
  reporter.fail(
      "tls_policy",
      fmt::format("{} accepts {}, which it should not", address.to_string(), excess->describe()),
      "reload kubefront there; if that does not help, upgrade it");
}

}  // namespace

std::optional<trust::CaVerdict> check_client_cas(const Setup& setup,
                                                 const std::vector<Backend>& backends,
                                                 Findings& findings) {
  const Reporter reporter(findings, "client CAs");
  std::optional<trust::CaVerdict> verdict;
  for (const Backend& backend : backends) {
    if (backend.cas) (verdict ? *verdict : verdict.emplace()).merge(*backend.cas);
  }
  if (!verdict) {
    report_unchecked("client_ca", reporter);
    return verdict;
  }
  const size_t before = findings.size();
  // Only our own front-proxy certificate tells that CA from a client CA in an apiserver's list.
  const bool is_misled = std::ranges::any_of(findings, [](const Finding& finding) {
    return finding.check == "front_proxy" && finding.verdict == Verdict::kError;
  });
  for (const trust::CaProblem& problem : trust::problems_of(*setup.pki, *verdict)) {
    if (is_misled && problem.kind == trust::CaProblem::Kind::kLacking) continue;
    // A dropped CA lets nobody in, since kubefront follows by itself.
    problem.kind == trust::CaProblem::Kind::kDropped
        ? reporter.warn("client_ca", problem.fact, problem.fix)
        : reporter.fail("client_ca", problem.fact, problem.fix);
  }
  for (const tls::CertificatePtr& ca : setup.pki->client_cas) {
    if (verdict->standing_of(ca) == Standing::kListed) check_witness(setup, ca, reporter);
    if (verdict->standing_of(ca) != Standing::kDropped) check_agreement(ca, backends, reporter);
  }
  if (findings.size() == before && !is_misled)
    reporter.ok("client_ca", "the apiservers trust the same as we do");
  return verdict;
}

void check_tls_policy(const Setup& setup, const std::vector<Backend>& backends,
                      Findings& findings) {
  const Reporter reporter(findings, "TLS");
  Policy theirs;
  for (const Backend& backend : backends) theirs = theirs | backend.tls.value_or(Policy());
  if (theirs.empty()) return report_unchecked("tls_policy", reporter);
  for (const Backend& backend : backends) {
    if (backend.tls.value_or(theirs) == theirs) continue;
    reporter.warn("tls_policy",
                  fmt::format("{} refuses {}. kubefront accepts that while any apiserver does",
                              backend.label, (theirs - backend.tls.value_or(theirs)).describe()),
                  "give every apiserver the same --tls-* flags");
  }
  const Policy ours = trust::serving_policy(setup.config.tls, theirs);
  if (!theirs.covers(ours)) {
    reporter.fail("tls_policy",
                  fmt::format("the `tls` keys leave only {}, which the apiservers refuse",
                              (ours - theirs).describe()),
                  "remove those keys, or make them agree with the apiservers' flags");
  } else if (ours == theirs) {
    reporter.ok("tls_policy", "we accept what the apiservers do: " + ours.describe());
  } else {
    reporter.ok("tls_policy", fmt::format("the `tls` keys refuse {}, which the apiservers accept",
                                          (theirs - ours).describe()));
  }
  check_served_policy(setup, ours, reporter);
}

}  // namespace kubefront::doctor
