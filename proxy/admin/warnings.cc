#include "proxy/admin/warnings.h"

#include <fmt/core.h>

namespace kubefront::admin {
namespace {

using Warnings = std::vector<std::string>;

std::string describe_end(int64_t not_after, int64_t now) {
  return (not_after < now ? "expired at " : "expires at ") + tls::format_time(not_after);
}

void warn_of_certificates(const Report& report, Warnings& warnings) {
  if (!report.pki_refusal.empty()) {
    warnings.push_back(
        "the certificates in the pki folder are not in use, but a restart would use them: " +
        report.pki_refusal);
  }
  if (const renewal::Standing& renewal = report.renewal; renewal.is_overdue(report.now)) {
    warnings.push_back(
        "the renewal of the certificates is overdue: " +
        (renewal.problem.empty() ? "it has not been tried; read the log" : renewal.problem));
  }
  for (const trust::CaProblem& problem : report.ca_problems)
    warnings.push_back(problem.fact + "; " + problem.fix);
  for (const CertificateReport& certificate : report.certificates) {
    if (!certificate.is_near_end) continue;
    warnings.push_back(fmt::format("the {} certificate {}; `kubefront doctor` says how to renew it",
                                   certificate.name,
                                   describe_end(certificate.not_after, report.now)));
  }
}

void warn_of_changes(const Report& report, Warnings& warnings) {
  if (!report.reload_problem.empty()) {
    warnings.push_back(
        fmt::format("the last reload was refused ({}); mend that, and run `kubefront reload`",
                    report.reload_problem));
  }
  if (!report.upgrade_problem.empty()) {
    warnings.push_back(fmt::format(
        "the last upgrade failed, so the old program still runs ({}); mend that, and upgrade again",
        report.upgrade_problem));
  }
  if (!report.save_problem.empty()) {
    warnings.push_back(
        "the rules and drains are not saved, so a restart would lose the latest changes: " +
        report.save_problem);
  } else if (report.is_state_dir_full) {
    warnings.emplace_back(
        "the disk of the state_dir is full, so the next rule or drain cannot be saved; free some "
        "space");
  }
}

void warn_of_backend(const BackendReport& backend, int64_t now, Warnings& warnings) {
  if (backend.draining && backend.usable) {
    warnings.push_back(fmt::format(
        "{0} is drained, but in use since no other backend is ready; do not stop it, and run "
        "`kubefront undrain {0}`",
        backend.address));
  }
  for (const std::string& kind : backend.refuses) {
    warnings.push_back(
        fmt::format("{} alone fails {}, so the others get those; read its log, and compare its "
                    "flags with theirs",
                    backend.address, kind));
  }
  if (backend.certificate.not_after != 0 && backend.certificate.is_near_end(now)) {
    warnings.push_back(fmt::format(
        "the certificate of {} {}; on that node, run `kubeadm certs renew all` and restart the "
        "control plane's pods",
        backend.address, describe_end(backend.certificate.not_after, now)));
  }
}

}  // namespace

Warnings warnings_of(const Report& report) {
  Warnings warnings;
  warn_of_certificates(report, warnings);
  warn_of_changes(report, warnings);
  for (const BackendReport& backend : report.backends)
    warn_of_backend(backend, report.now, warnings);
  for (const RuleReport& rule : report.rules) {
    const admit::Doubt* doubt = rule.active->recent_doubt(Clock::now());
    if (doubt == nullptr) continue;
    warnings.push_back(fmt::format(
        "rule {} has refused tokens whose owner cannot be told from a blocked one: {}; {}",
        rule.active->rule().name, doubt->cause, doubt->fix));
  }
  return warnings;
}

}  // namespace kubefront::admin
